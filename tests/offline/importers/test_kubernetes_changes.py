"""Disruption budgets, update strategies and the readiness of imported pods."""

import math
from itertools import product

import pytest

from placerd.importers import kubernetes
from placerd.importers.common import ImportFailed
from tests.offline.importers.importing import SAMPLES, Imported
from tests.offline.importers.kubernetes import WEB, container, controller, node, pod, run

DB, DEPLOYMENT = "default/statefulset/web", "default/deployment/web"
NODES = [node(name) for name in "abcd"]
READY = {"conditions": [{"type": "Ready", "status": "True"}]}
OWN = {"kubernetes/namespace": "default"}


def budget(selector=WEB, version="policy/v1", namespace=None, **spec):
    metadata = {"name": "safe", "namespace": namespace}
    head = {"apiVersion": version, "kind": "PodDisruptionBudget", "metadata": metadata}
    return head | {"spec": {"selector": selector, **spec}}


def owner(kind, count, cpu=1, **spec):
    made = controller(kind, count, containers=[container(cpu)])
    return made | {"spec": made["spec"] | spec}


def members(kind="StatefulSet", on="abc", unready="", **first):
    return [
        pod(
            f"web-{number}",
            {"app": "web", **({} if number else first)},
            owner=(kind, "web"),
            status=None if name in unready else READY,
            nodeName=name,
        )
        for number, name in enumerate(on)
    ]


def put(result):
    [event] = [each for each in result.events if each["type"] == "budget.put"]
    return event


def pace(result):
    names = ("max_unavailable", "rollout", "handover")
    return {name: result.events[-1][name] for name in names if name in result.events[-1]}


def placements(result, field, name=DB):
    return [each[field] for each in result.workloads()[name]["placements"]]


def drain(result, *names):
    result.send(*({"type": "node.drain", "id": f"d-{n}", "node": n} for n in names))


def rolling(**given):
    return {"type": "RollingUpdate", "rollingUpdate": given}


@pytest.mark.parametrize(
    ("limit", "count", "most", "note"),
    [
        ({"maxUnavailable": 1}, 3, 1, None),
        ({"maxUnavailable": 0}, 3, 0, None),
        ({"maxUnavailable": "25%"}, 8, "25%", None),
        ({"maxUnavailable": "25%"}, 3, "25%", None),
        ({"maxUnavailable": "25%"}, 10, "25%", "25% of 10 rounds up to 3; here it allows 2"),
        ({"minAvailable": 2}, 3, 1, "max_unavailable 1 of 3"),
        ({"minAvailable": 5}, 3, 0, "max_unavailable 0 of 3"),
        ({"minAvailable": "50%"}, 7, "50%", "max_unavailable 50%"),
        ({"minAvailable": "80%"}, 4, 0, "max_unavailable 0 of 4"),
        ({"minAvailable": "100%"}, 4, 0, None),
        ({"minAvailable": 0}, 4, "100%", None),
        ({}, 4, 0, None),
    ],
)
def test_a_budgets_limit(limit, count, most, note):
    result = run(owner("StatefulSet", count), budget(**limit))
    assert put(result)["max_unavailable"] == most
    assert (put(result)["name"], put(result)["selector"]) == ("default/safe", OWN | {"app": "web"})
    assert [note in each for each in result.skipped] == [True] * bool(note)


def test_the_cell_never_allows_more_than_kubernetes_would():
    for count, share, key in product((1, 3, 7), (0, 10, 34, 50, 99), ("min", "max")):
        rounded = math.ceil(count * share / 100)
        theirs = count - rounded if key == "min" else rounded
        limit = {"minAvailable" if key == "min" else "maxUnavailable": f"{share}%"}
        result = run(*NODES, owner("StatefulSet", count), budget(**limit))
        [ours] = [b["max_unavailable"] for b in result.workloads()[DB]["budgets"] if b["name"]]
        is_noted = any("rounds up" in each for each in result.skipped)
        assert ours < theirs if is_noted else ours == theirs, (count, limit)


@pytest.mark.parametrize(
    ("given", "covered"),
    [
        (budget({}), {"default/x", "default/y", "default/z"}),
        (budget({}, namespace="shop"), {"shop/x"}),
        (budget({}, version="policy/v1beta1"), set()),
        (budget(None), set()),
        (budget({"matchLabels": {"app": "x"}}), {"default/x"}),
        *[
            (budget({"matchExpressions": [{"key": "app", "operator": op, "values": values}]}), who)
            for op, values, who in [
                ("In", ["x"], {"default/x"}),
                ("In", ["x", "y"], {"default/x", "default/y"}),
                ("NotIn", ["x"], {"default/y", "default/z"}),
                ("Exists", [], {"default/x", "default/y"}),
                ("DoesNotExist", [], {"default/z"}),
            ]
        ],
    ],
)
def test_a_budget_covers_the_pods_that_it_selects_in_its_namespace(given, covered):
    pods = pod("x", {"app": "x"}), pod("y", {"app": "y"}), pod("z"), pod("x", {"app": "x"}, "shop")
    result = run(*NODES, *pods, given)
    assert {name for name, each in result.workloads().items() if each["budgets"]} == covered
    is_marked = any("budget/safe" in each.get("selector", ()) for each in result.events)
    assert len(result.skipped) == (is_marked or not covered)


def test_a_budget_for_one_pod_of_a_workload_protects_that_pod():
    primary = budget({"matchLabels": {"role": "primary"}}, minAvailable=1)
    result = run(*NODES, owner("StatefulSet", 3), *members(role="primary"), primary)
    drain(result, "a")
    assert placements(result, "node") == ["a", "b", "c"]
    assert any("only some pods" in each for each in result.skipped)


def test_what_may_be_rejected_does_not_widen_a_budget():
    unplaceable = pod("big", {"app": "web"}, containers=[container(99)])
    grown = owner("StatefulSet", 5, cpu=99)
    result = run(*NODES, *members(), grown, unplaceable, budget(minAvailable=2))
    assert put(result)["max_unavailable"] == 1


@pytest.mark.parametrize(("unready", "moved"), [("", 1), ("c", 0)])
def test_two_drains_of_an_imported_quorum_take_at_most_one_voter(unready, moved):
    loose = owner("StatefulSet", 3, updateStrategy=rolling(maxUnavailable=3))
    result = run(*NODES, loose, *members(unready=unready), budget(minAvailable=2))
    assert result.workloads()[DB]["available"] == 3 - len(unready)
    drain(result, "a", "b")
    assert sum(a != b for a, b in zip(placements(result, "node"), "abc", strict=True)) == moved


def surging(most, surge, **more):
    return {"max_unavailable": most, "rollout": {"max_surge": surge, **more}, "handover": True}


def in_place(most, **rollout):
    return {"max_unavailable": most, "rollout": rollout}


HELD = {"max_unavailable": 0}


@pytest.mark.parametrize(
    ("kind", "count", "spec", "fields", "note"),
    [
        ("Deployment", 3, {}, surging(0, 1), None),
        ("Deployment", 10, {}, surging("25%", 3), None),
        ("Deployment", 3, {"strategy": rolling(maxSurge=0)}, in_place(1), None),
        ("Deployment", 3, {"strategy": rolling(maxSurge=5, maxUnavailable=2)}, surging(2, 5), None),
        ("Deployment", 4, {"progressDeadlineSeconds": 90}, surging("25%", 1, deadline_s=90), None),
        (
            "Deployment",
            1,
            {"progressDeadlineSeconds": 2**31 - 1},
            surging(0, 1, deadline_s=1e9),
            None,
        ),
        ("Deployment", 1, {"minReadySeconds": 5}, surging(0, 1), "minReadySeconds"),
        ("Deployment", 3, {"paused": True}, HELD | {"handover": True}, "paused"),
        ("Deployment", 1, {"strategy": {"type": "Recreate"}}, {}, None),
        ("Deployment", 3, {"strategy": {"type": "Recreate"}}, {}, "Recreate"),
        ("StatefulSet", 3, {}, in_place(1), None),
        (
            "StatefulSet",
            5,
            {"updateStrategy": rolling(maxUnavailable="40%")},
            in_place("40%"),
            None,
        ),
        (
            "StatefulSet",
            5,
            {"updateStrategy": rolling(partition=3)},
            in_place(1, canary=2),
            "canary",
        ),
        ("StatefulSet", 3, {"updateStrategy": rolling(partition=3)}, HELD, "partition"),
        ("StatefulSet", 3, {"updateStrategy": {"type": "OnDelete"}}, HELD, "OnDelete"),
        ("DaemonSet", None, {}, in_place(1), None),
        (
            "DaemonSet",
            None,
            {"updateStrategy": rolling(maxUnavailable="10%")},
            in_place("10%"),
            None,
        ),
        (
            "DaemonSet",
            None,
            {"updateStrategy": rolling(maxSurge=1, maxUnavailable=0)},
            in_place(0),
            "maxSurge",
        ),
        ("DaemonSet", None, {"updateStrategy": {"type": "OnDelete"}}, HELD, "OnDelete"),
        ("DaemonSet", None, {"strategy": {"type": "Recreate"}}, in_place(1), "'strategy'"),
        (
            "Deployment",
            1,
            {"updateStrategy": {"type": "OnDelete"}},
            surging(0, 1),
            "'updateStrategy'",
        ),
    ],
)
def test_an_update_strategy(kind, count, spec, fields, note):
    result = run(*NODES, owner(kind, count, **spec))
    assert pace(result) == fields
    assert result.outputs[-1]["outcome"] == "placed"
    assert [note in each for each in result.skipped] == [True] * bool(note)


@pytest.mark.parametrize(
    ("kind", "spec", "revisions", "available"),
    [
        ("StatefulSet", {}, [2, 1, 1], 2),
        ("StatefulSet", {"updateStrategy": {"type": "OnDelete"}}, [1, 1, 1], 3),
        ("Deployment", {}, [2, 1, 1], 3),
        ("Deployment", {"strategy": {"type": "Recreate"}}, [2, 2, 2], 0),
        ("ReplicaSet", {}, [2, 1, 1], 2),
    ],
)
def test_a_manifest_changes_what_runs_at_its_strategys_pace(kind, spec, revisions, available):
    result = run(*NODES, *members(kind), owner(kind, 3, cpu=2, **spec))
    name = f"default/{kind.lower()}/web"
    assert placements(result, "revision", name) == revisions
    assert result.workloads()[name]["available"] == available


def test_a_small_deployment_can_be_drained_although_none_may_be_unavailable():
    result = run(*NODES, owner("Deployment", 1), *members("Deployment", on="a"))
    drain(result, "a")
    assert placements(result, "from", DEPLOYMENT) == ["a"]


def test_a_budget_over_a_recreated_deployment_is_pointed_out():
    recreated = owner("Deployment", 1, strategy={"type": "Recreate"})
    [note] = run(recreated, budget(maxUnavailable=1)).skipped
    assert "paces their updates too" in note


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        (budget(minAvailable=1, maxUnavailable=1), "not both"),
        (budget(minAvailable="half"), "a count or a share"),
        (budget(maxUnavailable=-1), "a count or a share"),
        (budget(minavailable=1), "must be spelled 'minAvailable'"),
        (owner("Deployment", 1, strategy={"type": "OnDelete"}), "strategy.type"),
    ],
)
def test_a_mistake_is_named(given, fault):
    with pytest.raises(ImportFailed, match=fault):
        run(given)


def test_the_sample():
    result = Imported(kubernetes, (SAMPLES / "budgets.yaml").read_text())
    assert put(result)["max_unavailable"] == 1
    assert pace(result) == in_place(1, canary=1)
