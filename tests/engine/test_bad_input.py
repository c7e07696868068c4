"""An event that cannot be used names its cause, loses nothing and changes nothing."""

from base64 import b64decode

import orjson
import pytest

from placerd.core import Cell
from placerd.core.exchange import Input, Limits
from tests.offline.schema.published import strict_validator
from tests.support.scenario import Sim, nodes_of
from tests.tools.fuzz import extremes
from tests.tools.fuzz.oracle import CheckedCell


def nested(levels):
    value = 1
    for _ in range(levels):
        value = [value]
    return value


def term(**expression):
    return {"affinity": [{"match": [expression]}]}


@pytest.mark.parametrize(
    ("fields", "field", "fragment"),
    [
        ({"needs": {"memory": "512m"}}, "needs.memory", "'512Mi'"),
        ({"needs": {"memory": "513Ti"}}, "needs.memory", "512Ti"),
        ({"needs": {"gpu": 10**9 + 1}}, "needs.gpu", "10^9"),
        ({"needs": {"cpu": "1e999"}}, "needs.cpu", "10^9"),
        ({"needs": {"cpu": "1e99999999"}}, "needs.cpu", "not a quantity"),
        ({"needs": {"cpu": "1,5"}}, "needs.cpu", "not a quantity"),
        ({"needs": {"cpu": True}}, "needs.cpu", "not a quantity"),
        ({"needs": {"cpu": [1]}}, "needs.cpu", "must be a number"),
        ({"needs": {"cpu": 1, "CPU": 2}}, "needs.cpu", "twice"),
        ({"needs": {f"r{n}": 1 for n in range(65)}}, "needs", "64"),
        ({"replicas": 10_001}, "replicas", "10,000"),
        ({"replicas": -1}, "replicas", "from 0"),
        ({"replicas": True}, "replicas", "count"),
        ({"replicas": 2, "min_replicas": 3}, "min_replicas", "more than replicas"),
        ({"per_node": 2}, "per_node", '"all"'),
        ({"pin": ["a", "b"]}, "pin", "replicas is 1"),
        ({"explain": 1001}, "explain", "1000"),
        ({"wait_s": -1}, "wait_s", "0"),
        ({"labels": {f"k{n}": "" for n in range(257)}}, "labels", "256"),
        ({"labels": {"k": "v" * 254}}, "labels.k", "253"),
        ({"labels": {"a\nb": "v"}}, "labels", "printable"),
        ({"data": "x" * 16_383}, "data", "16 KiB"),
        ({"data": nested(32)}, None, "32 levels"),
        ({"regex": "(a"}, "regex", "RE2"),
        ({"spread": [{"topology": "zone"}] * 65}, "spread", "64"),
        ({"spread": [{"topology": "zone", "max": 0}]}, "spread.0.max", "1"),
        ({"spread": [{"topology": "zone", "maxSkew": 1}]}, "spread.0.maxSkew", "'max_skew'"),
        ({"affinity": [{"match": []}]}, "affinity.0.match", "at least one"),
        (term(key="a", op="Gt", values=["x"]), "affinity.0.match.0.values", "one number"),
        (term(key="a", op="Exists", values=["x"]), "affinity.0.match.0.values", "no values"),
        (term(field="fact.cpu", values=["x"]), "affinity.0.match.0.field", "'facts'"),
        (term(values=["x"]), "affinity.0.match.0", "`key` or `field`"),
        ({"dryrun": True}, "dryrun", "'dry_run'"),
        ({"spec": {}}, "spec", "unknown field"),
        ({"time": "2026-01-05 10:00"}, "time", "time zone"),
        ({"time": "05/01/2026"}, "time", "2026-01-05T10:00:00Z"),
        ({"time": 1767607200000}, "time", "seconds"),
    ],
)
def test_an_invalid_request_is_dead_lettered_and_answered(fields, field, fragment):
    sim = Sim()
    letter, answer = sim.send("workload.place", id="r", workload="web", **fields)
    assert (letter["type"], letter["field"]) == ("dead_letter", field)
    assert fragment in letter["error"]
    assert (answer["type"], answer["outcome"], answer["request"]) == ("decision", "invalid", "r")
    assert answer["error"] == letter["error"]
    assert "placements" not in answer
    assert sim.place("web", id="r", replicas=0)["outcome"] == "placed"


@pytest.mark.parametrize(
    "fields",
    [
        {"needs": {"memory": "512Ti", "disk": "8Pi", "cpu": 10**9, "gpu": 10**9}},
        {"labels": {f"k{n}": "v" * 253 for n in range(256)}},
        {"data": "x" * 16_382},
        {"data": nested(31)},
        {"spread": [{"topology": "zone"}] * 64},
        {"replicas": 10_000, "explain": 1000},
        {"needs": {"cpu": None}, "labels": {"a": None}, "unheard_of": None},
    ],
)
def test_a_request_at_a_limit_is_decided(fields):
    assert Sim().place("web", **fields)["outcome"] == "rejected"


@pytest.mark.parametrize(
    ("resource", "typed", "read"),
    [
        ("memory", "4 GiB", 4 << 30),
        ("memory", " 4gi ", 4 << 30),
        ("memory", "4mb", 4_000_000),
        ("memory", "4M", 4_000_000),
        ("memory", "1k", 1000),
        ("memory", "1E3", 1000),
        ("memory", 0.2, 1),
        ("cpu", "1n", 0.001),
        ("cpu", ".5", 0.5),
        ("cpu", 1e-7, 0.001),
        ("gpu", "2000m", 2),
    ],
)
def test_quantities_are_read_exactly(resource, typed, read):
    assert Sim().place("web", needs={resource: typed})["needs"] == {resource: read}


def test_a_basic_resource_in_another_letter_case_is_the_same_resource():
    assert Sim().place("web", needs={"CPU": 1, "Memory": 2})["needs"] == {"cpu": 1, "memory": 2}


def handled(value, topic, limits=None, key=None):
    cell = Cell("blue", limits)
    cell.lead(0)
    cell.handle(Input(value, topic, 3, 41, 0, key))
    return cell.batch()


@pytest.mark.parametrize(
    ("value", "fragment"),
    [
        (None, "empty"),
        (b"", "empty"),
        (b'{"node": "\xff"}', "UTF-8"),
        (b"[" * 5000, "32 levels"),
        (b'{"type": "node.heartbeat", "node": "' + b"n" * (1 << 20) + b'"}', "1 MiB"),
        (b'{"type": "clock", "time": 1}', "not sent through Kafka"),
    ],
    ids=range(6),
)
def test_a_dead_letter_keeps_the_bytes_and_where_they_came_from(value, fragment):
    records, (output,) = handled(value, "heartbeats", key=b"k")
    letter = orjson.loads(output.value)
    assert (output.topic, output.key) == ("dead-letters", b"k")
    assert fragment in letter["error"]
    assert letter["source"] == {"topic": "placerd.blue.heartbeats", "partition": 3, "offset": 41}
    assert b64decode(letter["original_base64"]) == (value or b"")[: 64 << 10]
    assert list(records) == ["cell"]


@pytest.mark.parametrize(
    ("event", "topic", "fragment"),
    [
        ({"type": "node.cordon", "node": "n"}, "requests", "control topic"),
        ({"type": "workload.place", "workload": "w", "pin": "n"}, "requests", "control topic"),
        ({"type": "workload.place", "workload": "w"}, "heartbeats", "requests topic"),
        ({"type": "node.heartbeat", "node": "n"}, "control", "heartbeats topic"),
        ({"type": "query.nodes"}, "control", "not sent through Kafka"),
    ],
)
def test_an_event_on_the_wrong_topic_is_invalid(event, topic, fragment):
    _, (_, answer) = handled(orjson.dumps(event | {"id": "r"}), topic)
    assert answer.outcome == "invalid"
    assert fragment in orjson.loads(answer.value)["error"]


def test_the_daemon_ignores_an_events_time():
    _, (answer,) = handled(
        b'{"type":"workload.release","id":"r","workload":"w","time":[]}', "control"
    )
    assert answer.outcome == "released"


def test_a_node_past_the_limit_is_refused_and_known_ones_still_report():
    sim = Sim(Cell(limits=Limits(nodes=1)))
    sim.beat("n1")
    assert sim.beat("n2")[0]["error"].endswith("limit of 1 node")
    assert sim.beat("n1", labels={"a": 1}) == []


def test_an_invalid_event_does_not_move_the_clock():
    sim = Sim()
    sim.place("web", id="r", time=5)
    sim.place("web", id="r", replicas=2, time=100)
    sim.place("web", replcas=2, time=200)
    assert sim.place("db")["time"] == "1970-01-01T00:00:05.000Z"


def test_an_invalid_question_is_answered_without_a_seq():
    letter, answer = Sim().send("query.nodes", id="q", patern="a")
    assert letter["type"] == "dead_letter"
    assert (answer["type"], answer["request"], answer["outcome"]) == ("answer", "q", "invalid")
    assert "seq" not in answer


def test_a_request_whose_answer_is_too_large_is_rejected_and_books_nothing():
    sim = Sim()
    sim.beat("n" * 253)
    answer = sim.place("web", replicas=4000, needs={"cpu": 1})
    assert (answer["outcome"], answer["placements"]) == ("rejected", [])
    assert "over the limit" in answer["why"]
    assert sim.ask("query.nodes")["nodes"][0]["load"] == 0


@pytest.mark.parametrize(("replicas", "name_length"), [(3000, 253), (10_000, 49)])
def test_revisions_do_not_count_towards_the_size_of_an_answer(replicas, name_length):
    sim, node = Sim(), "n" * name_length
    sim.beat(node)
    fields = {"replicas": replicas, "pin": node, "data": "x" * 16_000}
    assert 900_000 < len(orjson.dumps(sim.place("web", id="r", **fields))) < 1 << 20
    for repeated in sim.place("web", id="r", **fields), sim.place("web", if_generation=99):
        assert (len(repeated["placements"]), repeated["warnings"]) == (replicas, [])


def test_pins_that_outgrow_64_bits_leave_the_node_full_and_explicable():
    sim = Sim()
    sim.beat("n1", capacity={"cpu": 1, "memory": 1, "disk": "1Gi"})
    assert sim.place("huge", replicas=3000, pin="n1", needs={"disk": "8Pi"})["outcome"] == "placed"
    assert sim.place("web")["rejected"] == {"disk": 1}
    assert sim.ask("query.nodes")["nodes"][0]["used"]["disk"] == 3000 * 2.0**53


@pytest.mark.parametrize("levels", [255, 1000, 1023])
@pytest.mark.parametrize("shape", [b"%s", b'{"type": %s}'])
def test_nesting_that_the_parser_takes_but_repr_does_not(shape, levels):
    line = shape % extremes.nested(levels)
    assert Cell().ask(line)["outcome"] == "invalid"
    (letter,) = Sim().feed(line)
    assert "placerd failed" not in letter["error"]


def test_an_event_that_would_outgrow_its_limit_when_stored_is_refused():
    numbers = b",".join([b"1e15"] * 1000)
    event = extremes.place(wait_s=9, exclude=["n" * 253] * 4060)
    event = extremes.with_raw(
        event, "affinity", b'[{"match":[{"key":"k","values":[%s]}]}]' % numbers
    )
    cell = CheckedCell()
    assert len(event) < 1 << 20
    outputs = cell.take(event)
    cell.check_reload()
    assert "1 MiB" in outputs[0]["error"]


def test_a_workload_stays_usable_when_longer_zone_names_make_its_set_too_large():
    cell = CheckedCell()
    first = extremes.place(replicas=400)
    cell.take(extremes.beat("a"))
    cell.take(first)
    for node in "ab":
        cell.take(extremes.beat(node, labels=dict.fromkeys(["region", "zone"], "\x01" * 253)))
    for event, outcome, node in [
        (first, "placed", "a"),
        (extremes.place(id="stale", if_generation=99), "rejected", "a"),
        (extremes.line("node.drain", id="drain", node="a"), "placed", "b"),
    ]:
        (decision,) = [output for output in cell.take(event) if output["type"] == "decision"]
        assert (decision["outcome"], nodes_of(decision)) == (outcome, [node] * 400)
        assert "zones" in decision["warnings"][0]
        strict_validator("decision").validate(decision)
    released, *_ = cell.take(extremes.line("workload.release", id="end", workload="w"))
    assert (released["outcome"], released["placements"]) == ("released", [])


def test_an_ack_lists_only_as_many_moves_as_fit():
    cell, (old, new) = CheckedCell(), map(extremes.widest, range(2))
    cell.take(extremes.beat(old))
    for number in range(4):
        cell.take(extremes.place(extremes.widest(number), str(number), replicas=100))
    cell.take(extremes.beat(new))
    (ack,) = cell.take(extremes.line("node.drain", id="d", node=old, dry_run=True))
    assert ack["moves"]
    assert len(ack["moves"]) + ack["more_moves"] == 400


def test_a_risk_is_published_however_large_the_labels_of_its_node_and_pools():
    cell = CheckedCell()
    cell.take(extremes.command("pool.put", labels=extremes.widest_labels(256, 255) | {"team": "a"}))
    outputs = cell.take(extremes.beat(ready=False, labels=extremes.widest_labels()))
    (risk,) = [output for output in outputs if output["kind"] == "node_offline"]
    assert (len(risk["labels"]), risk["labels"]["team"]) == (256, "a")


def test_pools_share_one_limit_on_labels():
    sim, labels = Sim(), dict.fromkeys(extremes.names(256), "v")
    assert sim.command("pool.put", name="a", labels=labels)["outcome"] == "applied"
    assert sim.command("pool.put", name="b", labels={"0": "w"})["outcome"] == "applied"
    assert "256" in sim.command("pool.put", name="b", labels={"new": "w"})["error"]


@pytest.mark.parametrize(
    ("kind", "most", "fields"),
    [("pool", 1000, {}), ("profile", 256, {}), ("rule", 10_000, {"kind": "node", "nodes": ["n"]})],
)
def test_a_full_cell_replaces_pools_rules_and_profiles_but_adds_none(kind, most, fields):
    def event(name):
        own = {"workloads": [name]} if kind == "rule" else {}
        return extremes.command(f"{kind}.put", name, **fields, **own)

    cell = Cell()
    cell.load({f"{kind}s": {name: event(name) for name in extremes.names(most - 1)}})
    cell.lead(0)
    for name in ("last", "extra", "0"):
        cell.handle(Input(event(name), "control", 0, 0, 0))
    last, extra, again = (orjson.loads(output.value) for output in cell.batch().outputs)
    assert (last["outcome"], again["outcome"]) == ("applied", "applied")
    assert f"limit of {most:,} {kind}s" in extra["error"]


def test_a_full_cell_rejects_only_the_requests_that_add_to_it():
    sim = Sim(Cell(limits=Limits(workloads=2, replicas=5)))
    sim.beat("n1")
    assert [sim.place(name, replicas=2)["outcome"] for name in "ab"] == ["placed"] * 2
    assert "limit of 2 workloads" in sim.place("c")["why"]
    too_many = sim.place("a", replicas=4)
    assert "limit of 5 replicas" in too_many["why"]
    assert len(too_many["placements"]) == 2
    assert sim.place("a", replicas=3)["outcome"] == "placed"
    sim.command("workload.release", workload="b")
    assert sim.place("c", replicas=2)["outcome"] == "placed"
