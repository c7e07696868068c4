"""Filters and weighers: what they see, when they are called, and what their failure costs."""

import time
from collections import Counter

import numpy as np
import pytest

from placerd.core import Cell
from placerd.placement.applied import PluginError
from placerd.placement.plugins import Plugins
from placerd.plugins import Reads, node_filter, node_weigher, vector_filter, vector_weigher
from placerd.service.telemetry.metrics import Metrics
from tests.support.scenario import Sim, nodes_of

EVERYTHING = ~Reads.NOTHING_ELSE
ALL = ["a", "b", "c"]


def sim_with(watch=None, **plugins):
    sim = Sim(Cell(plugins=Plugins(plugins, watch)))
    for node in ALL:
        sim.beat(node, capacity={"cpu": 4, "memory": "4Gi"}, metrics={"heat": 1})
    return sim


def put(sim, name="default", filters=(), weighers=(), args=None):
    uses = {"filters": filters, "weighers": weighers}
    fields = {k: [{"name": each, "args": args} for each in names] for k, names in uses.items()}
    return sim.command("profile.put", name=name, **fields)


def preview(sim, workload="w", **fields):
    return sim.place(workload, dry_run=True, **fields)


# Each change, the flag that makes a plugin depend on it, and the nodes that are then asked about.
CHANGES = {
    "nothing": (lambda sim: sim.beat("a", metrics={"heat": 1}), {}, None, []),
    "node labels": (lambda sim: sim.beat("a", labels={"x": "y"}), {}, Reads.NOTHING_ELSE, ["a"]),
    "facts": (lambda sim: sim.beat("a", facts={"x": 1}), {}, Reads.NOTHING_ELSE, ["a"]),
    "capacity": (lambda sim: sim.beat("a", capacity={"cpu": 9}), {}, Reads.NOTHING_ELSE, ["a"]),
    "a new node": (lambda sim: sim.beat("d"), {}, Reads.NOTHING_ELSE, ["d"]),
    "a pool's labels": (
        lambda sim: sim.command("pool.put", name="p", nodes=["b"], labels={"x": "y"}),
        {},
        Reads.NOTHING_ELSE,
        ["b"],
    ),
    "args": (lambda sim: put(sim, filters=["spy"], args={"x": 1}), {}, Reads.NOTHING_ELSE, ALL),
    "metrics": (lambda sim: sim.beat("b", metrics={"heat": 2}), {}, Reads.READINGS, ["b"]),
    "a release": (lambda sim: sim.send("workload.release", workload="old"), {}, Reads.USAGE, ["c"]),
    "needs": (None, {"needs": {"cpu": 1}}, Reads.NEEDS, ALL),
    "labels": (None, {"labels": {"x": "y"}}, Reads.LABELS, ALL),
    "the name": (None, {"workload": "other"}, Reads.WORKLOAD, ALL),
    "data": (None, {"data": [1]}, Reads.WORKLOAD, ALL),
}
HOPELESS = {"nodes": [], "pattern": "x"}  # so that not even a hint books a node for a moment
VOLATILE = Reads.READINGS | Reads.USAGE  # they share one record of changes


@pytest.mark.parametrize("reads", [Reads.NOTHING_ELSE, *Reads], ids=lambda reads: reads.name)
@pytest.mark.parametrize("what", CHANGES)
def test_a_plugin_is_asked_again_only_about_what_it_reads(what, reads):
    change, fields, flag, expected = CHANGES[what]
    asked = []
    spy = node_filter(reads)(lambda node, _: asked.append(node.name) or True)
    sim = sim_with(spy=spy)
    sim.place("old", pin="c")
    put(sim, filters=["spy"])
    preview(sim, **HOPELESS)
    assert asked == ALL
    asked.clear()
    if change:
        change(sim)
    preview(sim, **fields, **HOPELESS)
    depends = flag is not None and (flag in reads or (flag & VOLATILE and reads & VOLATILE))
    assert asked == (expected if depends else [])


def test_a_node_that_changed_many_times_is_asked_about_once():
    asked = []
    sim = sim_with(spy=node_filter(Reads.READINGS)(lambda n, _: asked.append(n.name) or False))
    put(sim, filters=["spy"])
    sim.place("w")
    asked.clear()
    for heat in range(2, 12):
        sim.beat("b", metrics={"heat": heat})
    sim.place("w")
    assert asked == ["b"]


def test_answers_follow_readings_and_wake_a_waiting_request():
    sim = sim_with(cold=node_filter(Reads.READINGS)(lambda node, _: node.metrics["heat"] < 1))
    put(sim, filters=["cold"])
    assert sim.place("w", wait_s=9)["rejected"] == {"cold": 3}
    [decision] = sim.beat("c", metrics={"heat": 0})
    assert (decision["cause"], nodes_of(decision)) == ("wait", ["c"])


def test_answers_follow_usage_within_one_request_and_after_its_undoing():
    sim = sim_with(empty=vector_filter(Reads.USAGE)(lambda nodes, _: nodes.load() == 0))
    put(sim, filters=["empty"])
    assert sim.place("w", replicas=4)["rejected"] == {"empty": 3}
    assert nodes_of(sim.place("w", replicas=3)) == ALL


def test_answers_stay_with_their_nodes_when_one_is_removed():
    sim = sim_with(only_c=node_filter()(lambda node, _: node.name == "c"))
    put(sim, filters=["only_c"])
    preview(sim)
    sim.command("node.remove", node="a")
    assert nodes_of(sim.place("w")) == ["c"]


@pytest.mark.parametrize(
    ("flag", "read", "value"),
    [
        ("READINGS", lambda nodes, _: next(iter(nodes)).metrics, {"heat": 1}),
        ("READINGS", lambda nodes, _: next(iter(nodes)).disk_free, None),
        ("READINGS", lambda nodes, _: next(iter(nodes)).running, None),
        ("READINGS", lambda nodes, _: nodes.metric("heat").tolist(), [1, 1, 1]),
        ("USAGE", lambda nodes, _: next(iter(nodes)).load, 0),
        ("USAGE", lambda nodes, _: next(iter(nodes)).free("cpu"), 4),
        ("USAGE", lambda nodes, _: nodes.load().tolist(), [0, 0, 0]),
        ("USAGE", lambda nodes, _: nodes.free("memory").tolist(), [4 << 30] * 3),
        ("USAGE", lambda nodes, request: nodes.headroom(request).tolist(), [875] * 3),
        ("NEEDS", lambda nodes, request: nodes.headroom(request).tolist(), [875] * 3),
        ("NEEDS", lambda _, request: request.needs, {"cpu": 0.5}),
        ("LABELS", lambda _, request: request.labels, {"x": "y"}),
        ("WORKLOAD", lambda _, request: request.workload, "w"),
        ("WORKLOAD", lambda _, request: request.data, {"k": 1}),
    ],
)
def test_a_read_works_if_declared_and_is_an_error_if_not(flag, read, value):
    seen = []

    def look(nodes, request):
        seen.append(read(nodes, request))
        return np.ones(len(nodes))

    honest, sly = (vector_weigher(r)(look) for r in (EVERYTHING, ~Reads[flag]))
    sim = sim_with(honest=honest, sly=sly)
    fields = {"needs": {"cpu": "500m"}, "labels": {"x": "y"}, "data": {"k": 1}}
    put(sim, weighers=["honest"])
    assert (preview(sim, **fields)["outcome"], seen) == ("placed", [value])
    put(sim, weighers=["sly"])
    assert f"needs reads=Reads.{flag}" in sim.place("w", **fields)["error"]


def test_vectors_give_labels_and_nan_for_what_is_unknown():
    seen = {}

    def look(nodes, _):
        seen.update(any=nodes.has_label("x"), y=nodes.has_label("x", "y"))
        seen.update(cpu=nodes.capacity("cpu"), gpu=nodes.capacity("gpu"), free=nodes.free("cpu"))
        return nodes.metric("heat")

    sim = sim_with(look=vector_weigher(EVERYTHING)(look))
    sim.beat("a", labels={"x": "y"}, capacity={"gpu": 2})
    sim.beat("b", labels={"x": "z"})
    put(sim, weighers=["look"])
    preview(sim)
    cores = [np.nan, 4, 4]
    np.testing.assert_equal(
        seen, {"any": [1, 1, 0], "y": [1, 0, 0], "cpu": cores, "gpu": [2, 0, 0], "free": cores}
    )


def test_weighers_add_up_and_a_node_without_a_score_comes_last():
    scores = {"a": None, "b": -5, "c": -4}
    sim = sim_with(score=node_weigher()(lambda node, _: scores[node.name]))
    put(sim, weighers=["score"])
    assert [each["node"] for each in preview(sim, explain=3)["considered"]] == ["c", "b", "a"]
    sim.beat("b", metrics={"heat": 2})
    heat = {"name": "metric", "args": {"name": "heat"}, "multiplier": 1.5}
    sim.command("profile.put", name="default", weighers=[{"name": "score"}, heat])
    assert nodes_of(preview(sim)) == ["b"]


def test_the_default_profile_filters_every_request_but_weighs_only_its_own():
    sim = sim_with(
        not_a=node_filter()(lambda node, _: node.name != "a"),
        only_c=node_filter()(lambda node, _: node.name == "c"),
        likes_c=node_weigher()(lambda node, _: node.name == "c"),
    )
    put(sim, filters=["not_a"], weighers=["likes_c"])
    put(sim, "plain")
    put(sim, "picky", filters=["only_c"])
    assert nodes_of(preview(sim)) == ["c"]
    assert nodes_of(preview(sim, profile="plain")) == ["b"]
    assert preview(sim, profile="picky")["rejected"] == {"not_a": 1, "only_c": 1}
    assert "not_a" in sim.place("w", pin="a")["warnings"][0]


def watched(**plugins):
    metrics = Metrics()

    def sample(name, plugin):
        found = (s for family in metrics.registry.collect() for s in family.samples)
        return sum(s.value for s in found if s.name == name and s.labels["plugin"] == plugin)

    return sim_with(metrics.watch_plugin, **plugins), sample


@pytest.mark.parametrize(
    ("plugin", "cause"),
    [
        (node_filter()(lambda *_: 1 / 0), "ZeroDivisionError: division by zero"),
        (node_filter()(lambda *_: None), "TypeError: a filter must answer True or False"),
        (node_filter()(lambda *_: "no"), "TypeError: a filter must answer True or False"),
        (vector_filter()(lambda *_: [True]), "ValueError: it gave answers of shape (1,)"),
        (vector_filter()(lambda *_: exit(3)), "RuntimeError: it tried to end the process"),
    ],
)
def test_one_that_fails_costs_that_request_alone(plugin, cause):
    sim, sample = watched(bad=plugin)
    put(sim, "risky", filters=["bad"])
    before = sim.place("w", replicas=2)
    failed = sim.place("w", replicas=3, profile="risky")
    assert failed["outcome"] == "invalid"
    assert failed["error"].startswith(f"plugin 'bad' failed: {cause}")
    assert sample("placerd_plugin_errors_total", "bad") == 1
    assert nodes_of(sim.ask("query.workloads")["workloads"][0]) == nodes_of(before)
    assert nodes_of(sim.place("next")) == ["c"]


def test_a_slow_one_shows_in_a_metric():
    sim, sample = watched(slow=node_weigher()(lambda *_: time.sleep(0.01)))
    put(sim, weighers=["slow"])
    sim.place("w")
    assert sample("placerd_plugin_duration_seconds_count", "slow") == 1
    assert sample("placerd_plugin_duration_seconds_sum", "slow") >= 0.03  # a floor: load only adds


def fragile_sim():
    """A filter that raises while any node's heat is 0."""
    sim = sim_with(fragile=node_filter(Reads.READINGS)(lambda n, _: 1 / n.metrics["heat"] > 0))
    put(sim, "risky", filters=["fragile"])
    failures = Counter()
    sim.cell.on_failure = lambda what, _: failures.update([what])
    return sim, failures


def test_one_that_fails_in_a_move_holds_up_that_workload_until_it_works_again():
    sim, failures = fragile_sim()
    sim.place("stuck", prefer="a", profile="risky")
    sim.place("free", prefer="a")
    sim.beat("c", metrics={"heat": 0})
    outputs = sim.send("node.drain", node="a")
    assert [each["workload"] for each in outputs if each["type"] == "decision"] == ["free"]
    assert [each["key"] for each in outputs if each["type"] == "risk"] == ["drain_blocked/a"]
    assert list(failures) == ["drain of stuck"]
    moved = sim.beat("c", metrics={"heat": 1})[0]
    assert (moved["workload"], nodes_of(moved)) == ("stuck", ["c"])


def test_one_that_fails_ends_a_wait_and_a_question_by_name():
    sim, _ = fragile_sim()
    sim.place("w", profile="risky", needs={"cpu": 8}, wait_s=9)
    [ended] = sim.beat("c", metrics={"heat": 0}, capacity={"cpu": 8})
    assert (ended["cause"], ended["outcome"]) == ("wait", "rejected")
    assert "plugin 'fragile' failed" in ended["why"]
    assert "'fragile' failed" in sim.ask("query.simulate", profile="risky", count=1)["error"]


def test_one_that_fails_does_not_stop_the_risks():
    sim, _ = fragile_sim()
    sim.command("policy.set", policy={"heartbeat_timeout_s": 0})
    for node in ALL:
        sim.beat(node, labels={"zone": node})
    sim.place("w", profile="risky", replicas=2)
    sim.beat("c", metrics={"heat": 0})
    sim.beat("a", ready=False)
    sim.at(100)
    assert "node_offline/a" in [risk["key"] for risk in sim.ask("query.risks")["risks"]]


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"weighers": ["metrc"]}, "no plugin 'metrc' is installed; the nearest is 'metric'"),
        ({"filters": ["headroom"]}, "plugin 'headroom' is a weigher, not a filter"),
        ({"weighers": ["metric"]}, "plugin 'metric' refused its args"),
        ({"weighers": ["headroom"] * 17}, "16"),
    ],
)
def test_a_bad_profile_is_refused(fields, error):
    sim = sim_with()
    assert error in put(sim, "p", **fields)["error"]
    assert sim.place("w", profile="p")["why"] == "there is no profile 'p'"


@pytest.mark.parametrize(
    ("plugins", "error"),
    [
        ({"spread": node_filter()(lambda *_: True)}, "name of a built-in"),
        ({"metric": node_weigher()(lambda *_: 1)}, "name of a built-in"),
        ({"bare": lambda *_: True}, "lacks a decorator"),
    ],
)
def test_a_bad_plugin_is_refused(plugins, error):
    with pytest.raises(PluginError, match=error):
        Plugins(plugins)
