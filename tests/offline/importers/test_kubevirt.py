import pytest

from tests.offline.importers.kubernetes import GIB, container, machine, node, pod, run

VM = "default/virtualmachine/vm"
EIGHT = {"cores": 2, "sockets": 4}
GUEST = {"guest": "4Gi"}


def instance(domain, **status):
    metadata = {"name": "vm"}
    thing = {"kind": "VirtualMachineInstance", "metadata": metadata, "spec": {"domain": domain}}
    return thing | {"apiVersion": "kubevirt.io/v1", "status": status}


def launcher(name, on, cpu=1):
    owner = "VirtualMachineInstance", "vm"
    return pod(name, nodeName=on, owner=owner, containers=[container(cpu)])


@pytest.mark.parametrize(
    ("domain", "needs"),
    [
        ({"memory": GUEST}, {"cpu": 0.1, "memory": 4 * GIB}),
        ({"cpu": EIGHT}, {"cpu": 0.8}),
        ({"cpu": EIGHT, "resources": {"limits": {"cpu": 3}}}, {"cpu": 3}),
        ({"cpu": EIGHT | {"dedicatedCpuPlacement": True}}, {"cpu": 8}),
        (
            {"cpu": EIGHT | {"dedicatedCpuPlacement": True, "isolateEmulatorThread": True}},
            {"cpu": 9},
        ),
        (
            {"memory": GUEST, "resources": {"requests": {"memory": GIB}}},
            {"cpu": 0.1, "memory": GIB},
        ),
        (
            {"memory": GUEST | {"hugepages": {"pageSize": "1Gi"}}},
            {"cpu": 0.1, "memory": 0, "hugepages-1Gi": 4},
        ),
        ({"devices": {"gpus": [{"deviceName": "a/gpu"}, {}]}}, {"cpu": 0.1, "a/gpu": 1}),
    ],
)
def test_a_machine_needs_what_its_launcher_would_request(domain, needs):
    [request] = run(machine(domain)).events
    assert (request["needs"], request["handover"]) == (needs, True)


def test_the_clusters_own_ratios_count():
    ratios = {"cpuAllocationRatio": 2, "memoryOvercommit": 200}
    spec = {"configuration": {"developerConfiguration": ratios}}
    settings = {"kind": "KubeVirt", "metadata": {"name": "kubevirt"}, "spec": spec}
    [request] = run(machine({"cpu": EIGHT, "memory": GUEST}), settings).events
    assert request["needs"] == {"cpu": 4, "memory": 2 * GIB}


@pytest.mark.parametrize(
    ("spec", "status", "replicas"),
    [
        ({"runStrategy": "Always"}, "Stopped", 1),
        ({"runStrategy": "Halted"}, "Running", 0),
        ({"runStrategy": "Manual"}, None, 0),
        ({"runStrategy": "Manual"}, "Paused", 1),
        ({"runStrategy": "RerunOnFailure"}, None, 1),
        ({"runStrategy": "RerunOnFailure"}, "Stopped", 0),
        ({"runStrategy": "Once"}, "Stopped", 0),
        ({"runStrategy": None, "running": True}, None, 1),
        ({"runStrategy": None}, None, 0),
    ],
)
def test_a_machine_that_is_off_has_no_replica(spec, status, replicas):
    [request] = run(machine({}, **spec) | {"status": {"printableStatus": status}}).events
    assert request["replicas"] == replicas


def test_a_running_machine_is_adopted_with_its_launchers_needs():
    [request] = run(machine({"cpu": EIGHT}), launcher("launcher", "a")).events
    assert (request["pin"], request["needs"]) == ("a", {"cpu": 1, "pods": 1})


def test_an_instance_gives_its_machine_a_node_and_the_size_of_its_instance_type():
    running = instance({"cpu": EIGHT}, nodeName="b")
    [request] = run(machine({}, runStrategy="Manual"), running).events
    assert (request["workload"], request["pin"], request["needs"]) == (VM, "b", {"cpu": 0.8})


@pytest.mark.parametrize(("pods", "cpu"), [([], 0.8), ([launcher("launcher", "b")], 1)])
def test_an_instance_with_no_machine_is_a_workload(pods, cpu):
    [request] = run(instance({"cpu": EIGHT}, nodeName="b"), *pods).events
    assert request["workload"] == "default/virtualmachineinstance/vm"
    assert (request["pin"], request["needs"]["cpu"]) == ("b", cpu)


def test_a_migrating_machine_is_where_its_instance_is_and_holds_both_ends():
    ends = launcher("target", "a"), launcher("source", "b")
    result = run(node("a"), node("b"), machine({}), instance({}, nodeName="b"), *ends)
    assert (result.nodes_of(VM), result.nodes_of("default/target")) == (["b"], ["a"])


def test_a_manifest_resizes_or_stops_a_running_machine():
    dumped = machine({"cpu": EIGHT}) | {"status": {"printableStatus": "Running"}}
    cluster = node("a"), node("b", cpu=8), dumped, launcher("launcher", "a")
    bigger = run(*cluster, machine({"cpu": {"cores": 60}})).decision(VM)
    assert (bigger["needs"]["cpu"], bigger["moves"][0]["to"]) == (6.2, "b")
    stopped = run(*cluster, machine({"cpu": EIGHT}, runStrategy="Halted")).workloads()
    assert {name: each["placements"] for name, each in stopped.items()} == {VM: []}
