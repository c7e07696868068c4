"""Pods with their owners, and a dump with a manifest."""

import pytest

from tests.offline.importers.kubernetes import NO_SCHEDULE, container, controller, node, pod, run

WEB = "default/deployment/web"
NODES = node("a", {"disk": "hdd"}), node("b", {"disk": "ssd"}, cpu=8)
PROXY = container("500m", name="proxy")


def dumped(thing, **status):
    return thing | {"metadata": thing["metadata"] | {"uid": "1"}, "status": status}


def replica(name, on="a", **spec):
    labels = {"app": "web", "pod-template-hash": "5f"}
    return pod(f"web-5f-{name}", labels, owner=("ReplicaSet", "web-5f"), nodeName=on, **spec)


def deployed(count=1, **spec):
    return dumped(controller("Deployment", count, **spec), replicas=count, updatedReplicas=count)


def in_place(count=None, **spec):
    """A manifest whose pods are not moved by a surge."""
    manifest = controller("Deployment", count, **spec)
    manifest["spec"]["strategy"] = {"rollingUpdate": {"maxSurge": 0}}
    return manifest


def held(result, name=WEB):
    workload = result.workloads()[name]
    return workload["needs"].get("cpu"), sorted(each["node"] for each in workload["placements"])


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize(
    ("edit", "outcome", "cpu", "nodes"),
    [
        ({}, "placed", 1.5, ["a"]),
        ({"containers": [container(2)]}, "placed", 2.5, ["a"]),
        ({"containers": [container("100m")]}, "placed", 0.6, ["a"]),
        ({"containers": [container(2, name="renamed")]}, "placed", 2.5, ["a"]),
        ({"containers": [container(6)]}, "placed", 6.5, ["b"]),
        ({"containers": [container(64)]}, "rejected", 1.5, ["a"]),
        ({"nodeSelector": {"disk": "ssd"}}, "placed", 1.5, ["b"]),
        ({"nodeSelector": {"disk": "tape"}}, "rejected", 1.5, ["a"]),
    ],
)
def test_a_manifest_updates_what_runs_and_keeps_its_sidecar(order, edit, outcome, cpu, nodes):
    running = replica("x", containers=[container(1), PROXY])
    result = run(*order([*NODES, deployed(), running, in_place(1, **edit)]))
    assert result.decision(WEB)["outcome"] == outcome
    assert (held(result), result.skipped) == ((cpu, nodes), [])


@pytest.mark.parametrize(
    ("edit", "cpu"), [({"containers": [container(6)]}, 6), ({"nodeSelector": {"disk": "ssd"}}, 1)]
)
def test_a_manifest_is_compared_with_its_pods_if_the_dump_has_only_those(edit, cpu):
    assert held(run(*NODES, replica("x"), controller("Deployment", 1, **edit))) == (cpu, ["b"])


def test_a_limit_ranges_default_stays_until_the_manifest_gives_a_request():
    unstated = {"containers": [{"name": "c"}]}
    cluster = *NODES, deployed(**unstated), replica("x")
    moved = controller("Deployment", 1, nodeSelector={"disk": "ssd"}, **unstated)
    assert held(run(*cluster, moved)) == (1, ["b"])
    assert held(run(*cluster, in_place(containers=[container(2)]))) == (2, ["a"])


def test_an_update_loses_no_running_replica():
    bigger = controller("Deployment", 2, containers=[container(6)])
    result = run(*NODES, deployed(2), replica("x"), replica("y"), bigger)
    assert (result.decision(WEB)["outcome"], held(result)) == ("rejected", (1, ["a", "a"]))


@pytest.mark.parametrize(("count", "nodes"), [(None, "aa"), (0, ""), (1, "a"), (3, "aab")])
def test_a_manifest_scales_what_runs(count, nodes):
    result = run(*NODES, deployed(2), replica("x"), replica("y"), controller("Deployment", count))
    assert (list(result.workloads()), result.nodes_of(WEB)) == ([WEB], list(nodes))


def test_pods_that_an_autoscaler_resized_keep_their_size():
    result = run(*NODES, deployed(), replica("x", containers=[container(3)]))
    assert held(result) == (3, ["a"])
    assert "its template's requests" in result.skipped[0]


def test_a_manifest_with_no_namespace_is_not_taken_for_a_change():
    elsewhere = deployed()
    elsewhere["metadata"]["namespace"] = "shop"
    [message] = run(elsewhere, controller("Deployment")).skipped
    assert "any change to Deployment shop/web, as it has no namespace" in message


@pytest.mark.parametrize(("cpu", "outcome", "holds"), [(2, "placed", 2), (6, "rejected", 1)])
def test_a_daemon_sets_manifest_is_judged_too(cpu, outcome, holds):
    pods = [pod(f"web-{n}", owner=("DaemonSet", "web"), nodeName=n) for n in "ab"]
    result = run(*NODES, *pods, controller("DaemonSet", containers=[container(cpu)]))
    assert result.decision("default/daemonset/web")["outcome"] == outcome
    assert held(result, "default/daemonset/web") == (holds, ["a", "b"])


@pytest.mark.parametrize("kind", ["ReplicationController", "ReplicaSet"])
def test_the_older_controllers_own_pods_too(kind):
    result = run(*NODES, controller(kind, 2), pod("web-x", owner=(kind, "web"), nodeName="a"))
    [(name, workload)] = result.workloads().items()
    assert (name, workload["spec"]["on_node_loss"]) == (f"default/{kind.lower()}/web", "replace")
    assert result.nodes_of(name) == ["a", "b"]


def test_a_deployments_replica_set_is_not_booked_as_well():
    version = controller("ReplicaSet", 1)
    owners = [{"kind": "Deployment", "name": "web"}]
    labels = {"pod-template-hash": "5f"}
    version["metadata"] = {"name": "web-5f", "labels": labels, "ownerReferences": owners}
    result = run(*NODES, deployed(), version, replica("x"))
    assert (list(result.workloads()), result.skipped) == ([WEB], [])


def test_an_owner_of_another_api_group_is_not_the_one_of_that_name():
    foreign = pod("web-0", owner=("StatefulSet", "web"), nodeName="a")
    foreign["metadata"]["ownerReferences"][0]["apiVersion"] = "apps.example.io/v1"
    assert "default/web-0" in run(*NODES, controller("StatefulSet", 1), foreign).workloads()


def test_a_gap_among_ordinals_takes_no_room_from_what_runs():
    stateful = controller("StatefulSet", 2)
    stateful["spec"]["ordinals"] = {"start": 5}
    second = pod("web-6", owner=("StatefulSet", "web"), nodeName="a")
    result = run(
        node("a", cpu=2), stateful, second, pod("d", owner=("DaemonSet", "d"), nodeName="a")
    )
    workloads = result.workloads()
    assert [p["replica"] for p in workloads["default/statefulset/web"]["placements"]] == [1]
    assert result.nodes_of("default/daemonset/d") == ["a"]


@pytest.mark.parametrize(
    "spec", [{"taints": [{"key": "control-plane", **NO_SCHEDULE}]}, {"unschedulable": True}]
)
def test_a_static_pod_is_booked_on_a_node_that_takes_nothing_else(spec):
    etcd = pod("etcd-a", owner=("Node", "a"), nodeName="a")
    assert run(node("a", spec=spec), node("b"), etcd).nodes_of("default/etcd-a") == ["a"]


def test_a_static_pod_waits_for_its_node_to_come_back():
    down = node("a")
    down["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    result = run(down, node("b"), pod("etcd-a", owner=("Node", "a"), nodeName="a"))
    result.send({"type": "node.heartbeat", "node": "a"})
    assert result.nodes_of("default/etcd-a") == ["a"]


@pytest.mark.parametrize(
    ("status", "cpu"),
    [
        ({"conditions": [{"type": "PodResizePending", "reason": "Infeasible"}]}, 1),
        ({"resize": "Infeasible"}, 1),
        ({"conditions": [{"type": "PodResizePending", "reason": "Deferred"}]}, 64),
    ],
)
def test_a_resize_is_booked_unless_it_is_infeasible(status, cpu):
    status = status | {"containerStatuses": [container(1)]}
    [request] = run(pod("p", status=status, containers=[container(64)])).events
    assert request["needs"] == {"cpu": cpu}
