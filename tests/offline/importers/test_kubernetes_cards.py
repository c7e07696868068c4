"""NVIDIA's resource and the usual node labels, as cards."""

import pytest

from tests.offline.importers.kubernetes import GIB, node, pod, run

PRODUCT, MEMORY, COUNT = (f"nvidia.com/gpu.{each}" for each in ("product", "memory", "count"))
A100 = {PRODUCT: "NVIDIA-A100-SXM4-80GB", MEMORY: "81920", COUNT: "2"}
T4 = {PRODUCT: "Tesla-T4", MEMORY: "15360", COUNT: "2"}
AS_T4 = {"model": "Tesla-T4", "memory": 15 * GIB}
GKE = {"cloud.google.com/gke-accelerator": "nvidia-l4"}
AWS = {
    "karpenter.k8s.aws/instance-gpu-name": "t4",
    "karpenter.k8s.aws/instance-gpu-memory": "16384",
}


def gpu_node(name, labels, offered=2):
    return node(name, labels, **{"nvidia.com/gpu": str(offered)})


def gpu_pod(name, gpus=1, **spec):
    return pod(name, containers=[{"resources": {"limits": {"nvidia.com/gpu": gpus}}}], **spec)


@pytest.mark.parametrize(
    ("labels", "offered", "cards", "lost"),
    [
        (T4, 2, [AS_T4] * 2, None),
        (T4 | GKE, 2, [AS_T4] * 2, None),
        (GKE, 1, [{"model": "nvidia-l4"}], None),
        (AWS, 1, [{"model": "t4", "memory": 16 * GIB}], None),
        (T4, 1, [AS_T4, AS_T4 | {"healthy": False}], None),
        (T4, 8, [{"model": "Tesla-T4"}] * 8, "shared"),
        (T4 | {MEMORY: "15Gi"}, 2, [{"model": "Tesla-T4"}] * 2, "not a plain number"),
        (GKE, 65, [], "over 64"),
        (T4, 0, [], None),
        ({}, 2, [], None),
    ],
)
def test_labels_describe_the_cards_and_pods_get_as_many_as_before(labels, offered, cards, lost):
    imported = run(gpu_node("g", labels, offered), gpu_pod("all", offered), gpu_pod("more"))
    [beat] = [each for each in imported.events if each["type"] == "node.heartbeat"]
    assert beat.get("gpus", []) == [{"name": str(n), **card} for n, card in enumerate(cards)]
    assert [lost in each for each in imported.skipped] == [True] * bool(lost)
    assert (imported.nodes_of("default/all"), imported.nodes_of("default/more")) == (["g"], [])


def test_pods_that_select_on_the_labels_keep_their_meaning_beside_requests_for_cards():
    large = {"matchExpressions": [{"key": MEMORY, "operator": "Gt", "values": ["40000"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [large]}}
    imported = run(
        gpu_node("a100", A100),
        gpu_node("t4", T4),
        gpu_pod("small", 2, nodeSelector={PRODUCT: "Tesla-T4"}),
        gpu_pod("late", nodeSelector={PRODUCT: "Tesla-T4"}),
        gpu_pod("large", affinity={"nodeAffinity": required}),
    )
    found = [imported.nodes_of(f"default/{name}") for name in ("small", "late", "large")]
    assert found == [["t4"], [], ["a100"]]
    ask = {"models": [A100[PRODUCT]], "memory": "20Gi"}
    imported.send({"type": "workload.place", "id": "new", "workload": "new", "gpu": ask})
    assert imported.decision("new")["placements"][0]["gpus"] == [{"name": "1", "share": 0.25}]


def test_an_adopted_pod_keeps_its_card_when_an_agent_names_it():
    imported = run(gpu_node("g", T4), gpu_pod("runs", nodeName="g"))
    imported.send(
        {"type": "node.heartbeat", "node": "g", "gpus": [{"name": "GPU-a"}, {"name": "GPU-b"}]}
    )
    [placement] = imported.workloads()["default/runs"]["placements"]
    assert placement["gpus"] == [{"name": "GPU-a", "share": 1}]
