import json

import pytest

from placerd.importers import kubernetes
from placerd.importers.common import ImportFailed
from tests.offline.importers.importing import SAMPLES, Imported
from tests.offline.importers.kubernetes import (
    GIB,
    NO_SCHEDULE,
    WEB,
    container,
    controller,
    node,
    pod,
    run,
)
from tests.tools.agreement.cases import HOSTNAME, PREFERRED, REQUIRED, ZONE
from tests.tools.agreement.compare import AGREES, SABOTAGES, compare, imported
from tests.tools.agreement.differences import UNEXPLAINED
from tests.tools.agreement.peer import Verdict


def near(*terms):
    return {"podAffinity": {REQUIRED: [{"topologyKey": HOSTNAME, **term} for term in terms]}}


def spread(**fields):
    return [{"topologyKey": ZONE, "maxSkew": 1, "labelSelector": WEB, **fields}]


def test_the_sample_is_carried_over_whole():
    result = Imported(kubernetes, (SAMPLES / "kubernetes.yaml").read_text())
    heartbeat = next(event for event in result.events if event.get("node") == "n1")
    domains = {"provider": "aws", "region": "eu", "zone": "eu-a"}
    assert domains.items() <= heartbeat["labels"].items()
    assert heartbeat["capacity"] == {
        "cpu": 3.92,
        "memory": 16 * GIB,
        "disk": 10 * GIB,
        "pods": 110,
        "hugepages-2Mi": 2048,
    }
    assert result.nodes_of("shop/deployment/web") == ["n1", "n2"]
    assert result.skipped == []


def test_a_recorded_verdict_agrees_until_the_import_is_spoiled():
    """The sample is one refused case of `make agreement`, as listed, less `managedFields`."""
    lists = json.loads((SAMPLES / "kubernetes.json").read_text())
    verdict = Verdict(
        "recorded", {each["kind"][:-4].lower() + "s": each for each in lists}, None, ""
    )
    events = imported(verdict)
    assert compare(verdict, events) == AGREES
    assert compare(verdict, SABOTAGES["taints"](events)) == UNEXPLAINED


SIDECAR = container(2, restartPolicy="Always")


@pytest.mark.parametrize(
    ("fields", "cpu"),
    [
        ({"containers": [container("100m"), container(0.25)]}, 0.35),
        ({"containers": [{"resources": {"limits": {"cpu": 2}}}]}, 2),
        ({"initContainers": [container(3), container(2)]}, 3),
        ({"initContainers": [SIDECAR, container(4)]}, 6),
        ({"initContainers": [container(4), SIDECAR]}, 4),
        ({"initContainers": [SIDECAR], "overhead": {"cpu": "250m"}}, 3.25),
        ({"resources": {"requests": {"cpu": 5}}}, 5),
        ({"status": {"containerStatuses": [container(2)]}}, 2),
    ],
)
def test_needs_are_the_peak_of_a_pods_life(fields, cpu):
    assert run(pod("p", **fields)).events[-1]["needs"] == {"cpu": cpu}


def test_thousandths_of_a_byte_are_rounded_up():
    assert run(node("a", memory="1500m")).events[-1]["capacity"]["memory"] == 2


def test_running_pods_take_their_room_before_new_ones():
    result = run(pod("new"), pod("old", nodeName="a"), node("a", pods="1"))
    assert (result.nodes_of("default/old"), result.nodes_of("default/new")) == (["a"], [])


def test_a_manifest_fits_nodes_that_were_not_imported():
    native = [{"type": "node.heartbeat", "node": z, "labels": {"zone": z}} for z in "ab"]
    result = run(controller("StatefulSet", 2, topologySpreadConstraints=spread()), before=native)
    assert result.nodes_of("default/statefulset/web") == ["a", "b"]


def test_a_deployments_pods_become_its_replicas():
    owned = {"labels": {"pod-template-hash": "5f"}, "owner": ("ReplicaSet", "web-5f")}
    result = run(
        controller("Deployment", 4),
        pod("web-5f-x", nodeName="a", **owned),
        pod("web-5f-y", **owned),
        pod("other", nodeName="b"),
        node("a", cpu=1),
        node("b", cpu=2),
    )
    names = {event["workload"] for event in result.events if "workload" in event}
    assert names == {"default/deployment/web", "default/other"}
    assert result.nodes_of("default/deployment/web") == ["a", "b"]


def test_a_daemon_set_runs_once_on_cordoned_and_pressed_nodes_but_not_on_reserved_ones():
    result = run(
        controller("DaemonSet"),
        pod("web-x", nodeName="a", owner=("DaemonSet", "web")),
        node("a", spec={"unschedulable": True}, cpu=1),
        node("b", spec={"taints": [{"key": "node.kubernetes.io/pid-pressure", **NO_SCHEDULE}]}),
        node("c", spec={"taints": [{"key": "gpu", **NO_SCHEDULE}]}),
    )
    assert result.nodes_of("default/daemonset/web") == ["a", "b"]


@pytest.mark.parametrize(
    ("toleration", "nodes"),
    [
        ({"key": "k", "value": "v"}, ["a"]),
        ({"key": "k", "operator": "Exists"}, ["a"]),
        ({"operator": "Exists"}, ["a"]),
        ({"key": "k", "value": "other"}, []),
        ({"key": "k", "value": "v", "effect": "NoExecute"}, []),
    ],
)
def test_only_a_matching_toleration_opens_a_tainted_node(toleration, nodes):
    tainted = node("a", spec={"taints": [{"key": "k", "value": "v", **NO_SCHEDULE}]})
    assert run(tainted, pod("p", tolerations=[toleration])).nodes_of("default/p") == nodes


@pytest.mark.parametrize(
    ("term", "nodes"),
    [
        ({}, []),
        ({"namespaces": ["shop"]}, ["b"]),
        ({"namespaceSelector": {}}, ["b"]),
        ({"namespaceSelector": {"matchLabels": {"team": "red"}}}, ["b"]),
        ({"namespaceSelector": {"matchLabels": {"team": "blue"}}}, []),
    ],
)
def test_affinity_sees_only_the_namespaces_that_it_names(term, nodes):
    result = run(
        {"kind": "Namespace", "metadata": {"name": "shop", "labels": {"team": "red"}}},
        node("a"),
        node("b"),
        pod("web", {"app": "web"}, "shop", nodeName="b"),
        pod("p", affinity=near({"labelSelector": WEB, **term})),
    )
    assert result.nodes_of("default/p") == nodes


def test_one_pod_must_match_every_required_affinity_term():
    terms = {"labelSelector": WEB}, {"labelSelector": {"matchLabels": {"app": "db"}}}
    running = [pod(app, {"app": app}, nodeName="a") for app in ("web", "db")]
    assert run(node("a"), *running, pod("p", affinity=near(*terms))).nodes_of("default/p") == []


def test_preferences_keep_their_weights():
    def wish(name, weight):
        by_name = {"key": "metadata.name", "operator": "In", "values": [name]}
        return {"weight": weight, "preference": {"matchFields": [by_name]}}

    affinity = {"nodeAffinity": {PREFERRED: [wish("a", 10), wish("b", 20)]}}
    assert run(node("a"), node("b"), pod("p", affinity=affinity)).nodes_of("default/p") == ["b"]


def test_a_label_named_zone_keeps_its_own_meaning():
    nodes = node("a", {ZONE: "dmz"}), node("b", {ZONE: "eu-a", "zone": "dmz"}, cpu=1)
    assert run(*nodes, pod("p", nodeSelector={"zone": "dmz"})).nodes_of("default/p") == ["b"]


def test_a_host_port_is_held_by_one_pod_a_node():
    ports = [container(0, ports=[{"containerPort": 80, "hostPort": 80}])]
    result = run(node("a"), node("b"), controller("Deployment", 3, containers=ports))
    assert result.nodes_of("default/deployment/web") == ["a", "b"]


def test_an_owner_has_the_priority_of_its_template_or_else_of_its_pods():
    running = pod("web-0", nodeName="a", owner=("StatefulSet", "web"), priority=7)
    [adopted] = run(controller("StatefulSet", 1), running).events
    [new] = run(controller("StatefulSet", 1, priority=3)).events
    assert (adopted["priority"], new["priority"]) == (7, 3)


@pytest.mark.parametrize(
    ("thing", "named"),
    [
        ({"kind": "Service", "metadata": {"name": "web"}}, "Service default/web: an object"),
        (pod("p", status={"phase": "Succeeded"}), "Pod default/p: a pod that has finished"),
        (pod("p", schedulingGates=[{"name": "quota"}]), "schedulingGates"),
        (pod("p", nodeSelectr={"a": "b"}), "nodeSelectr"),
        (pod("p", volumes=[{"persistentVolumeClaim": {}}]), "persistent volumes"),
        (pod("p", priorityClassName="high"), "the priority class high"),
        (pod("p", runtimeClassName="kata"), "runtime class kata"),
        (pod("p", tolerations=[{"operator": "Exists"}]), "import the Nodes"),
        (pod("p", affinity=near({"labelSelector": WEB, "namespaceSelector": WEB})), "Namespaces"),
        (pod("p", topologySpreadConstraints=spread(minDomains=3)), "minDomains"),
        (pod("p", topologySpreadConstraints=spread(whenUnsatisfiable="ScheduleAnyway")), "Anyway"),
        (node("a", spec={"taints": [{"key": "k", "effect": "PreferNoSchedule"}]}), "k:Prefer"),
        (node("a", epc="64Gi"), "epc"),
    ],
)
def test_what_is_not_carried_over_is_named(thing, named):
    [message] = run(thing).skipped
    assert named in message


def test_a_loss_that_many_pods_share_is_one_message():
    [message] = run(*(pod(f"p{i}", schedulerName="volcano") for i in range(12))).skipped
    assert "Pod default/p9 and 2 more: the rules of the scheduler volcano" in message


@pytest.mark.parametrize(
    ("thing", "cause"),
    [
        (pod("p", containers=[container("lots")]), r"default/p: spec.containers.0.*cpu: must be"),
        (pod("p", nodeselector={}), "must be spelled 'nodeSelector'"),
        (pod("p", affinity=[]), "spec.affinity: must be an object"),
        (pod("p", topologySpreadConstraints=spread(maxSkew=0)), "default/p: .*maxSkew"),
        ({"kind": "Pod"}, "metadata: is required"),
        ({"kind": "deployment"}, "kind: must be spelled 'Deployment'"),
        (pod(""), "metadata.name: must not be empty"),
        ({"name": "p"}, "no `kind`"),
    ],
)
def test_a_mistake_names_its_object_and_field(thing, cause):
    with pytest.raises(ImportFailed, match=f"^file:1: .*{cause}"):
        run(thing)
