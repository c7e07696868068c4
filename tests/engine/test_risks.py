"""Each risk is published once when it fires, when its routing changes, and when it resolves."""

from collections.abc import Callable
from typing import NamedTuple

import pytest

from placerd.core.exchange import TopicFault
from placerd.core.risks.kinds import LEVELS
from tests import CHECKOUT
from tests.engine.lifecycle import Led, fleet, join, risks, set_policy, start, transitions
from tests.support.scenario import Sim

DAY_S = 86_400
TEAM = {"team": "shop"}


class Story(NamedTuple):
    """It starts from the nodes a1, a2 and a3, and `web`, whose two replicas are on a1."""

    cause: Callable
    cure: Callable
    expected: dict


def ready(sim, is_ready, *nodes):
    return [output for node in nodes for output in sim.beat(node, ready=is_ready)]


def two_providers(sim):
    join(sim, "a1", provider="aws")
    join(sim, "a2", provider="gcp")


def no_zones(sim):
    for node in ("a1", "a2", "a3"):
        sim.beat(node, labels={})


def drift(sim):
    sim.beat("a1", running=["web/0", "stray/0"])
    sim.at(300)


def crowd_out(sim):
    sim.send("rule.put", name="split", kind="apart", workloads=["w", "x", "y", "z"])


def block_drain(sim):
    sim.place("db", target="a2", movable=False)
    sim.send("node.drain", node="a2")


def flap(sim):
    set_policy(sim, flap_hold_s=DAY_S)
    for _ in range(3):
        ready(sim, False, "a2")
        ready(sim, True, "a2")


def fail_a_release(sim):
    sim.place("db", target="a2", rollout={})
    sim.send("workload.restart", workload="db")
    sim.send("replica.status", node="a2", workload="db", replica=0, state="failed")


def crowd_a_quorum(sim):
    join(sim, "b1")
    sim.place("db", replicas=3, max_unavailable=1)
    join(sim, "c1")


def starve(sim):
    sim.place("big", needs={"cpu": 99}, wait_s=DAY_S, reserve=True)
    sim.at(3600)


def rebalance(sim):
    sim.send("workload.rebalance", workload="web")


def stall_handover(sim):
    sim.place("vm", prefer="a2", handover=True)
    sim.place("vm", nodes=["a3"], handover=True)
    ready(sim, False, "a3")


def skew(sim):
    sim.send("node.cordon", node="a2")
    sim.place("db", replicas=4, nodes=["a2", "a3"], spread=[{"topology": "node"}])
    sim.send("node.uncordon", node="a2")


def pause_a_drain(sim):
    set_policy(sim, pause_moves=True)
    sim.send("node.drain", node="a1")
    sim.at(3601)


def check_topics(sim, *faults):
    sim.cell.note_topics([TopicFault(*fault) for fault in faults])
    sim.at(0)


OF_WEB = {"workload": "web", "labels": TEAM}
STORIES = {
    "replicas_one_zone/web": Story(
        lambda sim: join(sim, "b1"),
        rebalance,
        OF_WEB | {"level": "warn", "replicas": 2, "zone": "a", "alternatives": ["b"]},
    ),
    "replicas_one_provider/web": Story(
        two_providers,
        rebalance,
        OF_WEB | {"level": "info", "provider": "aws", "zone": "a", "alternatives": ["gcp"]},
    ),
    "replicas_one_node/web": Story(
        no_zones, rebalance, OF_WEB | {"level": "warn", "node": "a1", "alternatives": ["a2", "a3"]}
    ),
    "zone_loss_unsurvivable/a": Story(
        lambda sim: join(sim, "b1", cpu=1),
        lambda sim: join(sim, "b1", cpu=2),
        {"level": "warn", "zone": "a"},
    ),
    "node_offline/a2": Story(
        lambda sim: ready(sim, False, "a2"),
        lambda sim: sim.send("node.remove", node="a2"),
        {"level": "warn", "node": "a2", "zone": "a", "labels": {"zone": "a"}},
    ),
    "zone_offline/a": Story(
        lambda sim: ready(sim, False, "a1", "a2", "a3"),
        lambda sim: ready(sim, True, "a3"),
        {"level": "critical", "zone": "a", "nodes": 3},
    ),
    "mass_outage/main": Story(
        lambda sim: ready(sim, False, "a1", "a2", "a3"),
        lambda sim: ready(sim, True, "a3"),
        {"level": "critical", "offline": 3, "nodes": 3},
    ),
    "replicas_missing/web": Story(
        lambda sim: ready(sim, False, "a1"),
        lambda sim: sim.send("workload.release", workload="web"),
        OF_WEB | {"level": "critical", "zone": "a", "online": 0, "nodes": ["a1"]},
    ),
    "node_overdrawn/a1": Story(
        lambda sim: join(sim, "a1", cpu=1),
        lambda sim: sim.send("policy.set", policy={"cpu_overcommit_percent": 200}),
        {"level": "warn", "zone": "a", "resources": ["cpu"]},
    ),
    "gpu_unhealthy/a1": Story(
        lambda sim: sim.beat("a1", gpus=[{"name": "GPU-0", "healthy": False}]),
        lambda sim: sim.beat("a1", gpus=[{"name": "GPU-0"}]),
        {"level": "warn", "zone": "a", "gpus": ["GPU-0"], "workloads": []},
    ),
    "rule_violated/web": Story(
        lambda sim: sim.send("pool.put", name="p", nodes=["a1"], only_for={"team": ["bank"]}),
        rebalance,
        OF_WEB | {"level": "warn", "zone": "a", "checks": ["pool"]},
    ),
    "rule_conflict/split": Story(
        crowd_out,
        lambda sim: join(sim, "a4"),
        {"level": "warn", "rule": "split", "code": "fleet_too_small"},
    ),
    "drain_blocked/a2": Story(
        block_drain,
        lambda sim: sim.send("node.uncordon", node="a2"),
        {"level": "warn", "zone": "a", "workloads": ["db"]},
    ),
    "handover_stuck/vm": Story(
        stall_handover,
        lambda sim: sim.send("node.drain", node="a3"),
        {"level": "warn", "workload": "vm"},
    ),
    "spread_skewed/db": Story(
        skew,
        lambda sim: sim.send("workload.rebalance", workload="db"),
        {"level": "warn", "workload": "db"},
    ),
    "moves_paused/main": Story(
        pause_a_drain,
        lambda sim: set_policy(sim, pause_moves=False),
        {"level": "info", "cell": "main"},
    ),
    "topic_misconfigured/main": Story(
        lambda sim: check_topics(sim, ("placerd.main.risks", "is weak", "mend it")),
        check_topics,
        {"level": "warn", "cell": "main", "topics": ["placerd.main.risks"]},
    ),
    "node_flapping/a2": Story(
        flap,
        lambda sim: sim.send("node.uncordon", node="a2"),
        {"level": "warn", "node": "a2", "zone": "a"},
    ),
    "rollout_stalled/db": Story(
        fail_a_release,
        lambda sim: sim.send("workload.revert", workload="db") + start(sim, "db"),
        {"level": "warn", "workload": "db", "revision": 2},
    ),
    "quorum_in_one_zone/db": Story(
        crowd_a_quorum,
        lambda sim: sim.place("db", replicas=3, max_unavailable=2),
        {"level": "warn", "workload": "db", "zone": "a", "replicas": 2},
    ),
    "quota_exceeded/shop": Story(
        lambda sim: sim.send("quota.put", name="shop", selector=TEAM, limit={"cpu": 1}),
        lambda sim: sim.send("workload.scale", workload="web", replicas=1),
        {"level": "warn", "quota": "shop", "resources": ["cpu"], "labels": TEAM},
    ),
    "request_starved/big": Story(
        starve,
        lambda sim: sim.send("workload.release", workload="big"),
        {"level": "warn", "workload": "big"},
    ),
    "drift/a1": Story(
        drift,
        lambda sim: sim.beat("a1", running=["web/1", "web/0"]),
        {"level": "warn", "zone": "a", "absent": ["web/1"], "extra": ["stray/0"]},
    ),
}


def web_on_one_node(sim=None, **fields):
    sim = fleet("a1", sim=sim)
    sim.place("web", replicas=2, needs={"cpu": 1}, labels=TEAM, **fields)
    join(sim, "a2")
    join(sim, "a3")
    return sim


def test_every_kind_has_a_story_and_a_runbook():
    assert {key.partition("/")[0] for key in STORIES} == set(LEVELS)
    page = (CHECKOUT / "docs/monitoring.md").read_text()
    assert [kind for kind in LEVELS if f"\n| `{kind}` |" not in page] == []


@pytest.mark.parametrize("key", STORIES)
def test_a_risk_fires_once_outlives_a_takeover_resolves_once_and_is_tombstoned(key):
    def published():
        sim.survey()
        return [risk for risk in risks(sim.outputs) if risk["key"] == key]

    sim, story = web_on_one_node(Led()), STORIES[key]
    assert risks(sim.outputs + sim.survey()) == []
    story.cause(sim)
    [firing] = published()
    assert (firing["state"], firing["since"]) == ("firing", firing["time"])
    assert {field: firing.get(field) for field in story.expected} == story.expected
    assert key.partition("/")[2] in firing["message"]

    listed = sim.ask("query.risks")["risks"]
    assert sim.at(4000) + sim.take_over() + sim.listen(3) + sim.at(5000) + sim.survey() == []
    assert sim.ask("query.risks")["risks"] == listed

    story.cure(sim)
    _, resolved = published()
    assert (resolved["state"], resolved["time"]) == ("resolved", "1970-01-01T01:23:20.000Z")
    for field in ("level", "labels", "zone", "since"):
        assert resolved.get(field) == firing.get(field)

    sim.take_over()
    sim.at(5000 + DAY_S - 1)
    assert ("risks", key) not in sim.tombstones
    sim.at(5000 + DAY_S)
    sim.take_over()
    sim.at(3 * DAY_S)
    assert sim.tombstones.count(("risks", key)) == 1
    assert len(published()) == 2


def test_a_risk_that_fires_again_starts_afresh_and_is_not_tombstoned():
    sim = fleet("a1", "a2", sim=Led())
    ready(sim, False, "a1")
    ready(sim, True, "a1")
    sim.at(60)
    [again] = ready(sim, False, "a1")
    assert again["since"] == "1970-01-01T00:01:00.000Z"
    sim.at(2 * DAY_S)
    assert sim.tombstones == []


def test_a_new_level_or_label_is_published_and_keeps_its_since():
    sim = fleet("a1", "a2")
    [first] = ready(sim, False, "a1")
    assert sim.beat("a1", time=60, ready=False) == []
    [cordoned] = risks(sim.send("node.cordon", node="a1"))
    assert (cordoned["state"], cordoned["level"]) == ("firing", "info")
    [labelled] = sim.beat("a1", ready=False, labels={"zone": "a", "rack": "7"})
    assert labelled["labels"] == {"zone": "a", "rack": "7"}
    assert first["since"] == cordoned["since"] == labelled["since"]


def test_a_new_detail_is_not_published_but_can_be_asked_for():
    sim = web_on_one_node()
    join(sim, "b1")
    assert risks(join(sim, "c1")) == []
    assert sim.ask("query.risks")["risks"][0]["alternatives"] == ["b", "c"]


def test_missing_replicas_are_critical_only_with_none_online():
    sim = fleet()
    for node in ("a1", "a2"):
        sim.beat(node, capacity={"cpu": 4})
    sim.place("web", replicas=3, min_replicas=1, needs={"cpu": 4})
    ready(sim, False, "a1", "a2")
    ready(sim, True, "a1", "a2")
    join(sim, "a3")
    assert [each[1:] for each in transitions(sim.outputs, "replicas_missing")] == [
        ("firing", "warn"),
        ("firing", "critical"),
        ("firing", "warn"),
        ("resolved", "warn"),
    ]


def test_a_new_zone_is_published_since_alerts_are_inhibited_by_it():
    sim = fleet("a1", "b1", "c1")
    sim.place("web", replicas=3)
    ready(sim, False, "a1", "b1")
    assert [risk.get("zone") for risk in risks(sim.outputs, "replicas_missing")] == ["a", None]


def test_a_zones_risk_comes_before_those_that_it_inhibits():
    sim = Sim()
    sim.beat("n1", labels={"region": "eu", "zone": "a"})
    sim.place("web")
    assert [(risk["kind"], risk["zone"]) for risk in sim.at(31)] == [
        (kind, "eu/a") for kind in ("zone_offline", "node_offline", "replicas_missing")
    ]


def test_one_zone_is_no_risk_without_an_open_alternative():
    sim = web_on_one_node(pattern="[ab]*")
    assert risks(join(sim, "c1") + sim.beat("b0")) == []
    join(sim, "b1", cpu=0.5)  # room is not asked for
    sim.send("node.cordon", node="b1")
    assert [each[1] for each in transitions(sim.outputs, "replicas_one")] == ["firing", "resolved"]


def test_one_zone_is_no_risk_by_design():
    match = [{"key": "team", "values": ["shop"]}]
    sim = web_on_one_node(affinity=[{"kind": "workload", "required": True, "match": match}])
    sim.send("rule.put", name="pair", kind="together", workloads=["app", "db"])
    sim.place("app", replicas=2)
    join(sim, "b1")
    assert risks(sim.outputs, "replicas_one") == []
    outputs = sim.send("rule.delete", name="pair")
    assert transitions(outputs) == [("replicas_one_zone/app", "firing", "warn")]


@pytest.mark.parametrize(
    ("fields", "fires"), [({}, True), ({"pattern": "a*"}, False), ({"movable": False}, False)]
)
def test_a_zone_is_unsurvivable_within_a_minute_for_replicas_that_may_leave_it(fields, fires):
    sim = web_on_one_node(**fields)
    join(sim, "b1", cpu=1)
    assert len(risks(sim.at(60), "zone_loss_unsurvivable")) == fires


def test_measured_disk_use_overdraws_a_node():
    sim = fleet("a1")
    assert sim.beat("a1", capacity={"disk": "100Gi"}, disk_free="10Gi") == []
    assert transitions(sim.beat("a1", disk_free="9Gi")) == [("node_overdrawn/a1", "firing", "warn")]
    assert sim.beat("a1", disk_free="8Gi") == []
    assert [risk["state"] for risk in sim.beat("a1", disk_free="10Gi")] == ["resolved"]


def test_drift_needs_five_unbroken_minutes_and_a_report():
    sim = web_on_one_node()
    sim.at(1000)
    sim.beat("a1", running=[])
    sim.beat("a1", time=1299, running=["web/0", "web/1"])
    sim.beat("a1", time=1300, running=[])
    assert risks(sim.outputs + sim.at(1599)) == []
    assert [risk["time"] for risk in sim.at(5000)] == ["1970-01-01T00:26:40.000Z"]


def test_a_drain_that_goes_through_raises_nothing():
    assert risks(web_on_one_node().send("node.drain", node="a1")) == []


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({}, "drain them"),
        ({"on_node_loss": "replace"}, "replaced once replace_after_s has passed"),
        ({"movable": False}, "cannot be moved"),
    ],
)
def test_the_advice_for_offline_replicas_suits_the_workload(fields, advice):
    [risk] = risks(ready(web_on_one_node(**fields), False, "a1"), "replicas_missing")
    assert advice in risk["message"]


@pytest.mark.parametrize("fields", [{}, {"movable": False}, {"pin": ["a1", "a1"]}], ids=str)
def test_a_rebalance_is_advised_only_where_it_may_move_something(fields):
    sim = web_on_one_node(**fields)
    join(sim, "b1")
    STORIES["rule_violated/web"].cause(sim)
    assert ["rebalance" in risk["message"] for risk in risks(sim.outputs)] == [not fields] * 2
