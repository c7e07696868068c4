"""Each kind of hint, with its exact change and words. Every one is then applied."""

import pytest

from tests.support.scenario import Sim

GI = 1 << 30
AWAY = {"kind": "workload-anti", "required": True, "match": [{"key": "app", "values": ["web"]}]}
NEAR = AWAY | {"kind": "workload"}
ON_TAPE = {"required": True, "match": [{"key": "disk", "values": ["tape"]}]}
WISH = {"match": [{"key": "disk", "values": ["ssd"]}]}
ZONES = {"topology": "zone", "max": 1}
WEB = {"labels": {"app": "web"}}


@pytest.fixture
def sim():
    sim = Sim()
    sim.beat("a", labels={"zone": "1", "disk": "ssd"}, capacity={"cpu": 4, "memory": "8Gi"})
    sim.beat("b", labels={"zone": "2", "disk": "hdd"}, capacity={"cpu": 8, "memory": "16Gi"})
    return sim


def hints_for(sim, **fields):
    """Each hint's change by its message, once it has proved true. A command stays applied."""
    decision, found = sim.place("w", **fields), {}
    assert decision["outcome"] == "rejected"
    for hint in decision["hints"]:
        change = found[hint["message"]] = dict(hint["change"])
        kind = change.pop("type")
        if kind != "workload.place":
            assert sim.command(kind, **change)["outcome"] == "applied"
        changed = fields | change if kind == "workload.place" else fields
        assert sim.place("w", dry_run=True, **changed)["outcome"] == "placed"
    return found


CASES = {
    "cpu": ({"needs": {"cpu": 9}}, {"ask for at most 8 cpu": {"needs": {"cpu": 8}}}),
    "memory, keeping the other needs": (
        {"needs": {"cpu": 1, "memory": "20Gi"}},
        {"ask for at most 16Gi memory": {"needs": {"cpu": 1, "memory": 16 * GI}}},
    ),
    "a resource that nobody has": (
        {"needs": {"cpu": 1, "gpu": 1}},
        {"ask for no gpu": {"needs": {"cpu": 1}}},
    ),
    "two needs at once": (
        {"needs": {"cpu": 9, "memory": "20Gi"}},
        {"ask for at most 8 cpu and 16Gi memory": {"needs": {"cpu": 8, "memory": 16 * GI}}},
    ),
    "fewer or smaller replicas": (
        {"replicas": 6, "needs": {"cpu": 4}},
        {"ask for 3 replicas": {"replicas": 3}, "ask for at most 2 cpu": {"needs": {"cpu": 2}}},
    ),
    "a lower minimum": (
        {"replicas": 5, "min_replicas": 3, "spread": [ZONES]},
        {
            "ask for a minimum of 2 replicas": {"min_replicas": 2},
            "drop the spread over zone": {"spread": None},
        },
    ),
    "one pair of a selector": (
        {"selector": {"disk": "ssd", "rack": "9"}},
        {"drop the selector rack=9": {"selector": {"disk": "ssd"}}},
    ),
    "a whole selector": (
        {"selector": {"disk": "tape", "rack": "9"}},
        {"drop the whole selector": {"selector": None}},
    ),
    "a selector or a need": (
        {"selector": {"disk": "ssd"}, "needs": {"cpu": 6}},
        {
            "ask for at most 4 cpu": {"needs": {"cpu": 4}},
            "drop the selector disk=ssd": {"selector": None},
        },
    ),
    "pattern": ({"pattern": "x*", "regex": "a|b"}, {"drop `pattern`": {"pattern": None}}),
    "regex": ({"pattern": "*", "regex": "x"}, {"drop `regex`": {"regex": None}}),
    "nodes": ({"nodes": []}, {"drop `nodes`": {"nodes": None}}),
    "exclude": ({"exclude": ["a", "b"]}, {"drop `exclude`": {"exclude": None}}),
    "target": ({"target": "x"}, {"drop `target`": {"target": None}}),
    "node affinity, keeping wishes": (
        {"affinity": [WISH, ON_TAPE]},
        {"drop the required node affinity": {"affinity": [WISH]}},
    ),
    "workload affinity": (
        {"affinity": [NEAR]},
        {"drop the required workload affinity (entry 0)": {"affinity": None}},
    ),
    "anti-affinity": (
        {"affinity": [AWAY], "replicas": 3, **WEB},
        {
            "ask for 2 replicas": {"replicas": 2},
            "drop the required workload-anti affinity (entry 0)": {"affinity": None},
        },
    ),
    "exact": ({"exact": True, "needs": {"cpu": 5}}, {"drop `exact`": {"exact": None}}),
    "no single change": ({"pattern": "x*", "selector": {"disk": "tape"}}, {}),
}


@pytest.mark.parametrize("what", CASES)
def test_a_change_to_the_request(sim, what):
    fields, expected = CASES[what]
    assert hints_for(sim, **fields) == expected


def test_the_node_to_uncordon_is_one_that_would_take_it(sim):
    for node in "ab":
        sim.command("node.cordon", node=node)
    assert hints_for(sim, needs={"cpu": 6}) == {"uncordon b": {"node": "b"}}


def test_an_offline_node_is_not_worth_uncordoning(sim):
    sim.command("node.cordon", node="b")
    sim.beat("b", ready=False)
    assert list(hints_for(sim, needs={"cpu": 6})) == ["ask for at most 4 cpu"]


def test_an_update_may_count_on_the_room_that_it_holds(sim):
    sim.place("w", needs={"cpu": 7})
    assert list(hints_for(sim, needs={"cpu": 9})) == ["ask for at most 8 cpu"]


def test_room_counts_what_others_have_booked(sim):
    sim.place("other", needs={"cpu": 2.5})
    assert list(hints_for(sim, needs={"cpu": 6}).values()) == [{"needs": {"cpu": 5.5}}]


def test_a_node_that_is_set_aside_offers_no_room(sim):
    sim.command("pool.put", name="p", nodes=["b"], only_for={"tenant": ["acme"]})
    assert list(hints_for(sim, needs={"cpu": 9})) == ["ask for at most 4 cpu"]


def test_a_misspelt_selector_value_is_offered_the_nearest_real_one(sim):
    hints = hints_for(sim, selector={"disk": "sssd"})
    assert hints["select disk=ssd, not disk=sssd"] == {"selector": {"disk": "ssd"}}


def test_when_nothing_else_helps_a_pools_labels_are_offered(sim):
    sim.command("pool.put", name="p", only_for={"tenant": ["acme"]})
    assert hints_for(sim, **WEB) == {
        "label it tenant=acme, if it may use the pool p": {
            "labels": {"app": "web", "tenant": "acme"}
        }
    }


def test_when_nothing_else_helps_the_rule_in_the_way_is_named(sim):
    sim.command("rule.put", name="pair", kind="apart", workloads=["w", "other"])
    sim.place("other", replicas=2, pin=["a", "b"])
    assert hints_for(sim) == {"delete the apart rule pair": {"name": "pair"}}


def test_no_uncordon_is_offered_whose_room_an_earlier_request_would_take(sim):
    sim.command("node.cordon", node="b")
    assert sim.place("earlier", needs={"cpu": 6}, wait_s=60)["outcome"] == "waiting"
    assert list(hints_for(sim, needs={"cpu": 5})) == ["ask for at most 4 cpu"]
