"""Small files that are written after people's real ones, through the command line."""

from pathlib import Path

import pytest

from tests.offline.commands.support import objects, placerd, rows

INPUTS = Path(__file__).with_name("inputs")
SHOP = "default/deployment/shop"


def run(command, *names, status=0):
    """What the import says on standard error comes first in the result's `said`."""
    paths = [INPUTS / name for name in names]
    if names[0].startswith("events"):
        result = placerd(f"{command} --from", *paths, status=status)
        result.said = result.stderr
        return result
    system = "ceph" if names[0].startswith("ceph") else "kubernetes"
    imported = placerd(f"import {system}", *paths)
    result = placerd(f"{command} --from -", stdin=imported.stdout, status=status)
    result.said = imported.stderr + result.stderr
    return result


@pytest.mark.parametrize(
    ("name", "listed", "said"),
    [
        ("k8s-terminating-pod.yaml", [f"{SHOP} placed 1/1 0 1 1 - birch"], "being deleted"),
        ("k8s-storage-node.yaml", [], "storage.example.io/v1, an API that is not imported"),
        ("k8s-node-with-290-features.yaml", [f"{SHOP} placed 1/1 0 1 1 - ash"], ""),
        ("k8s-range-of-host-ports.yaml", ["default/deployment/calls placed 1/1 0 1 1 - ash"], ""),
        ("k8s-powershell.yaml", [f"{SHOP} placed 1/1 0 1 1 - ash"], ""),
        ("k8s-generated-name.yaml", ["default/report-1 placed 1/1 0 1 1 - ash"], ""),
        (
            "kubevirt-stopped-by-hand.yaml",
            ["default/virtualmachine/archive placed 0/0 0 1 0.1 12Gi -"],
            "",
        ),
        (
            "kubevirt-many-vcpus.yaml",
            ["default/virtualmachine/build placed 1/1 0 1 0.8 4Gi ash"],
            "launcher",
        ),
        ("ceph-id-on-mon.yaml", ["mon placed 2/2 0 1 - - ash, birch"], ""),
        ("ceph-one-label.yaml", ["mon placed 1/1 0 1 - - ash"], ""),
        ("events-powershell.jsonl", ["shop placed 1/1 0 1 - - ash"], ""),
        ("events-indented.jsonl", ["shop placed 1/1 0 1 - - ash"], ""),
        ("events-count-with-point.jsonl", ["shop placed 2/2 0 1 - - ash"], ""),
    ],
)
def test_the_workloads_are_those_of_the_origin(name, listed, said):
    result = run("workloads", name)
    assert rows(result)[1:] == listed
    assert said in result.said and bool(said) == bool(result.said)


@pytest.mark.parametrize(
    "names", [("k8s-running-shop.yaml", "k8s-edited-shop.yaml"), ("k8s-rollout-needs-more.yaml",)]
)
def test_a_template_is_judged_by_its_own_requests(names):
    [decision] = objects(run(f"explain {SHOP} --json", *names))
    assert (decision["outcome"], decision["needs"]["cpu"]) == ("rejected", 12)
    [warning] = run("workloads", *names).said.splitlines()
    assert f"the update of {SHOP} was rejected" in warning


@pytest.mark.parametrize("name", ["k8s-static-pod.yaml", "k8s-daemon-pods.yaml"])
def test_what_belongs_to_a_node_neither_moves_nor_blocks_its_drain(name):
    [plan] = objects(run("drain ash --dry-run --json", name))
    assert (plan["moves"], plan["stuck"]) == ([], [])
    assert [each["node"] for each in plan["removed"]] == ["ash"]


def test_a_stateful_sets_ordinals_are_its_replicas_numbers():
    [listing] = objects(run("workloads --json", "k8s-statefulset-gap.yaml"))
    [db] = listing["workloads"]
    assert {p["replica"]: p["node"] for p in db["placements"]} == {0: "ash", 1: "cedar", 2: "birch"}


@pytest.mark.parametrize("name", ["k8s-settings-named-node.yaml", "k8s-storage-node.yaml"])
def test_an_operators_node_is_no_node(name):
    result = run("nodes --json", name)
    [listing] = objects(result)
    assert [(each["node"], each["capacity"]["cpu"]) for each in listing["nodes"]] == [("ash", 4)]
    assert "example.io/v1" in result.said


@pytest.mark.parametrize("where", ["configmap", "template"])
def test_a_label_that_helm_repeats_does_no_harm(where):
    result = placerd("import kubernetes", INPUTS / f"k8s-helm-repeats-in-{where}.yaml")
    [request] = objects(result)
    assert (request["workload"], request["labels"]["app"]) == (SHOP, "shop")
    assert "twice" not in result.stderr


@pytest.mark.parametrize(
    ("name", "command", "status", "messages"),
    [
        ("bare-memory.yaml", "workloads", 0, [":5: needs.memory: 512 is in bytes", "'512Mi'"]),
        ("bare-capacity.yaml", "nodes", 0, ["memory: 65536 is in bytes", "disk: 500 is in bytes"]),
        ("repeated-key.jsonl", "workloads", 2, [":2: the key 'needs' is given twice"]),
        ("accents.yaml", "explain shop", 0, ["whose accents are encoded differently"]),
        (
            "kubernetes-zone-label.yaml",
            "explain shop",
            0,
            ["no node has the label zone", "spread over topology.kubernetes.io/zone, not zone"],
        ),
        ("one-time.yaml", "explain shop", 0, ["offline: it was last heard in 1970", "no `time`"]),
        ("one-time.yaml", "nodes", 0, ["ash: offline, as it was last heard in 1970"]),
    ],
)
def test_a_slip_is_named(name, command, status, messages):
    output = run(command, f"events-{name}", status=status).output
    assert [message for message in messages if message not in output] == []
