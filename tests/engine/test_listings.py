"""Finding, counting and limiting what a question lists."""

import random

import orjson
import pytest

from placerd.core.queries import listings, questions
from placerd.model.expressions import Expression, matches
from tests.engine.lifecycle import fleet
from tests.offline.schema.published import strict_validator

VALUES = {"In": ["1", "2"], "NotIn": ["1"], "Gt": ["1"], "Like": ["x*"], "HasAll": ["2", "2"]}
VALUES |= {"Exists": [], "DoesNotExist": []}


def names(entries):
    return [each["workload"] for each in entries]


def test_a_match_finds_what_its_expressions_hold_for():
    rng, sim, labels = random.Random(1), fleet("a1", "b1"), {}
    for name in map(str, range(40)):
        keys = rng.sample("abc", rng.randrange(4))
        labels[name] = {key: rng.choice(["1", "2", "3", "xy", ""]) for key in keys}
        sim.place(name, labels=labels[name], target="a1")
    for _ in range(200):
        ops = rng.choices([*VALUES], k=rng.randint(1, 3))
        match = [{"key": rng.choice("abcd"), "op": op, "values": tuple(VALUES[op])} for op in ops]
        tests = tuple(Expression(**each) for each in match)
        wanted = sorted(name for name in labels if matches(tests, labels[name]))
        for narrowing in ({}, {"node": "a1"}):
            answer = sim.ask("query.workloads", match=match, limit=5, **narrowing)
            assert (names(answer["workloads"]), answer["total"]) == (wanted[:5], len(wanted))


def test_limits_count_everything_and_brief_entries_are_short():
    sim = fleet("a1", "a2", "b1")
    sim.place("web-1", replicas=2, labels={"app": "web"}, pin=["a1", "a2"], data={"big": 1})
    sim.place("db", labels={"app": "db"})
    sim.place("web-2", needs={"cpu": 999}, labels={"app": "web"}, wait_s=60)
    for narrowing in ({"name_contains": "eb-"}, {"match": [{"key": "app", "values": ["web"]}]}):
        answer = sim.ask("query.workloads", brief=True, limit=9, **narrowing)
        strict_validator("query.workloads.answer").validate(answer)
        [web] = answer["workloads"]
        assert (web["replicas"], {"placements", "spec", "data"} & web.keys()) == (2, set())
        assert (names(answer["waiting"]), answer["total_waiting"]) == (["web-2"], 1)
    answer = sim.ask("query.nodes", limit=1, brief=True)
    assert ([each["node"] for each in answer["nodes"]], answer["total"]) == (["a1"], 3)
    strict_validator("query.nodes.answer").validate(answer)
    assert "facts" not in answer["nodes"][0]
    sim.beat("b1", ready=False)
    answer = sim.ask("query.risks", limit=1)
    assert [each["level"] for each in answer["risks"]] == ["critical"]
    assert answer["total"] == len(sim.ask("query.risks")["risks"]) > 1


@pytest.mark.parametrize(
    ("fields", "culprit"),
    [
        ({"match": [{"field": "node", "op": "Exists"}]}, "match"),
        ({"match": [{"key": "a", "op": "Exists"}] * 5000}, "match"),
        ({"limit": -1}, "limit"),
    ],
)
def test_what_cannot_be_asked_is_named(fields, culprit):
    answer = fleet("a1").ask("query.workloads", **fields)
    assert (answer["outcome"], answer["field"]) == ("invalid", culprit)


def test_a_short_listing_of_a_large_cell_needs_no_snapshot(monkeypatch):
    monkeypatch.setattr(questions, "_QUICK_ITEMS", 2)
    monkeypatch.setattr(listings, "_QUICK_TESTS", 2)
    sim = fleet("a1", "a2", "b1")
    for name in "xyz":
        sim.place(name, labels={"id": name})

    def is_slow(kind, **fields):
        return sim.cell.is_slow(orjson.dumps({"type": f"query.{kind}", **fields}))

    assert is_slow("nodes") and is_slow("workloads") and is_slow("workloads", limit=3)
    assert not is_slow("nodes", limit=2)
    assert not is_slow("workloads", limit=2, match=[{"key": "id", "values": ["x"]}])
    assert is_slow("workloads", limit=2, match=[{"key": "id", "op": "Like", "values": ["*"]}])


def test_a_label_that_few_have_needs_no_limit_to_spare_the_snapshot(monkeypatch):
    monkeypatch.setattr(questions, "_QUICK_ITEMS", 2)
    sim = fleet("a1", "a2", "b1")
    for name in "wxyz":
        sim.place(name, labels={"id": name, "team": "one"})

    def is_slow(*match):
        return sim.cell.is_slow(orjson.dumps({"type": "query.workloads", "match": match}))

    two, team = {"key": "id", "values": ["x", "y", "none"]}, {"key": "team", "values": ["one"]}
    assert not is_slow(two) and not is_slow(team, two)
    assert is_slow(team) and is_slow({"key": "id", "values": ["x", "y", "z"]})
    assert is_slow({"key": "id", "op": "NotIn", "values": ["x"]})


def test_pages_add_up_to_the_whole():
    sim = fleet("a1", "a2", "b1", "b2", "c1")
    for name in "vwxyz":
        sim.place(name, nodes=["a1"])
    sim.beat("a1", ready=False)
    for kind, key in (("nodes", "node"), ("workloads", "workload"), ("risks", "key")):
        pages = [sim.ask(f"query.{kind}", limit=2, offset=n)[kind] for n in range(0, 10, 2)]
        paged = sorted(each[key] for page in pages for each in page)
        assert paged == [each[key] for each in sim.ask(f"query.{kind}")[kind]]


def test_risks_are_folded_under_the_widest_outage_that_was_found():
    sim = fleet("a1", "a2", "b1", "b2", "c1", "c2")
    for name, node in (("in-zone", "a1"), ("on-node", "b1")):
        sim.place(name, nodes=[node])
    sim.place("short", replicas=2, min_replicas=1, needs={"cpu": 4}, nodes=["c1"])
    for node in ("a1", "a2", "b1"):
        sim.beat(node, ready=False)

    def found(**fields):
        answer = sim.ask("query.risks", folded=True, **fields)
        strict_validator("query.risks.answer").validate(answer)
        return [(each["key"], each["effects"]) for each in answer["risks"]]

    assert found() == [
        ("zone_offline/a", {"critical": 1, "warn": 2}),
        ("node_offline/b1", {"critical": 1}),
        ("replicas_missing/short", {}),
    ]
    effects = ["node_offline/a1", "node_offline/a2", "replicas_missing/in-zone"]
    assert found(caused_by="zone_offline/a") == [(key, {}) for key in effects]
    assert found(contains="IN-ZONE critical") == [("replicas_missing/in-zone", {})]
    sim.beat("c2", ready=False)
    assert found()[:2] == [
        ("mass_outage/main", {"critical": 1, "warn": 2}),
        ("zone_offline/a", {"critical": 1, "warn": 2}),
    ]


def test_a_zone_is_lost_by_its_full_name():
    sim = fleet("a1", "b1")
    sim.beat("far", labels={"region": "us", "zone": "a"})
    lost = [sim.ask("query.fail", zone=zone)["lost_nodes"] for zone in ("a", "us/a", "us")]
    assert lost == [1, 1, 0]
