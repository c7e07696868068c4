"""Objects that Kubernetes takes, and that are hard to carry over."""

import pytest
import yaml

from placerd.importers import kubernetes
from placerd.importers.common import ImportFailed
from tests.offline.importers.importing import Imported
from tests.offline.importers.kubernetes import NO_SCHEDULE, container, controller, node, pod, run

MANY = {f"k{number}": "" for number in range(1100)}


def with_metadata(thing, **more):
    return thing | {"metadata": thing["metadata"] | more}


@pytest.mark.parametrize(
    ("thing", "cause"),
    [
        (node("big", MANY), "Node big: the node, which placerd would refuse: labels"),
        (pod("big", MANY), "Pod default/big: its request, which placerd would refuse: labels"),
        (pod("n" * 253), "253 printable characters"),
        (controller("Deployment", 20_000), "limit of 10,000"),
        (with_metadata(pod("new", tolerations=[{"operator": "Newer"}]), uid="1"), "'Newer'"),
        (pod("p") | {"apiVersion": "example.io/v1"}, "an object of example.io/v1"),
        ({"apiVersion": "example.io/v1", "kind": "node"}, "a kind that is not imported"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_one_that_cannot_be_carried_is_named_and_costs_only_itself(thing, cause):
    result = run(node("a"), thing, pod("p"))
    [message] = result.skipped
    assert cause in message
    assert list(result.workloads()) == ["default/p"]


def test_the_items_of_a_typed_list_are_of_its_api_group():
    items = "items: [{metadata: {name: a}}]"
    assert Imported(kubernetes, f"apiVersion: example.io/v1\nkind: NodeList\n{items}").events == []


def test_generated_names_differ_from_each_other_and_from_given_ones():
    unnamed = with_metadata(pod(None), generateName="job-")
    names = run(node("a"), unnamed, unnamed, pod("job-1")).workloads()
    assert list(names) == ["default/job-1", "default/job-2", "default/job-3"]


def listening(name, ports, **spec):
    listed = [{"containerPort": port} for port in ports]
    return pod(name, hostNetwork=True, containers=[container(0, ports=listed)], **spec)


@pytest.mark.parametrize(
    ("running", "new", "nodes"),
    [
        (range(1, 1000), range(1, 1000), []),
        (range(1, 1000), range(999, 2000), []),
        (range(1, 1000), [500], []),
        ([500], range(1, 1000), []),
        (range(1, 1000), range(1000, 2000), ["a"]),
        (range(1, 1000), [1000], ["a"]),
    ],
)
def test_a_range_of_host_ports_clashes_only_where_it_overlaps(running, new, nodes):
    result = run(node("a"), listening("old", running, nodeName="a"), listening("new", new))
    assert result.nodes_of("default/new") == nodes


@pytest.mark.parametrize(
    ("operator", "value", "nodes"), [("Gt", "900", ["a"]), ("Gt", "950", []), ("Lt", "1000", ["a"])]
)
def test_a_toleration_compares_the_taints_number_with_its_own(operator, value, nodes):
    tainted = node("a", spec={"taints": [{"key": "sla", "value": "950", **NO_SCHEDULE}]})
    tolerant = pod("p", tolerations=[{"key": "sla", "operator": operator, "value": value}])
    assert run(tainted, tolerant).nodes_of("default/p") == nodes


POD = """\
kind: Pod
metadata: {name: p, annotations: {a: 1, a: 2}}
spec:
  containers:
  - {image: old, image: new, resources: {requests: {cpu: 1, cpu: 2, memory: }}}
"""


def test_the_last_of_two_values_counts_and_is_named_if_it_matters():
    result = Imported(kubernetes, POD)
    assert result.events[0]["needs"] == {"cpu": 2, "memory": 0}
    assert result.skipped == ["Pod default/p: the earlier value of 'cpu', which is given twice"]


def test_two_objects_with_nothing_between_them_are_refused():
    with pytest.raises(ImportFailed, match="'kind' is given twice; is a --- or - missing"):
        Imported(kubernetes, POD + yaml.dump({"kind": "Service"}))
