"""Asks the real kube-scheduler about every case, on one control plane."""

import json
import time
from typing import NamedTuple

from placerd.local.programs import conda_program
from tests.tools.agreement.cases import RUNTIME_CLASS
from tests.tools.agreement.full_cases import PRIORITIES
from tests.tools.peer import kube

PACKAGES = ("kubernetes-server=1.34", "etcd")
PATIENCE_S = 600


class Verdict(NamedTuple):
    """One case: the API server's lists from before the scheduler ran, and what that chose."""

    name: str
    lists: dict
    node: str | None
    message: str
    victims: frozenset = frozenset()


def name_of(pod):
    return "{namespace}/{name}".format(**pod["metadata"])


def ask(cases, preempts=True):
    with kube.cluster(str(conda_program("kube-scheduler", *PACKAGES).parent)) as cluster:
        _create(cluster, cases, preempts)
        lists = _lists_by_case(cluster)
        # Started last, the scheduler has seen every object before its first decision.
        cluster.start_scheduler(score_percent=100)
        decided = _decisions(cluster, len(cases))
        left = {*map(name_of, json.loads(cluster.get("/api/v1/pods"))["items"])}
    gone = {case.name: frozenset(map(name_of, case.running)) - left for case in cases}
    return [Verdict(name, lists[name], *decided[name], gone[name]) for name in gone]


def _create(cluster, cases, preempts):
    policy = {} if preempts else {"preemptionPolicy": "Never"}
    cluster.create(kube.PRIORITY_CLASSES, [kube.priority_class(n) | policy for n in PRIORITIES])
    cluster.create("/apis/node.k8s.io/v1/runtimeclasses", [RUNTIME_CLASS])
    cluster.create("/api/v1/namespaces", [each for case in cases for each in case.namespaces])
    cluster.create(kube.NODES, [node for case in cases for node in case.nodes])
    with cluster.connect() as connection:
        for pod in (pod for case in cases for pod in (*case.running, case.new)):
            cluster.call(connection, f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods", pod)


def _lists_by_case(cluster):
    lists = {}
    for resource in ("namespaces", "nodes", "pods"):
        whole = json.loads(cluster.get(f"/api/v1/{resource}?labelSelector=case"))
        for item in whole["items"]:
            of_case = lists.setdefault(item["metadata"]["labels"]["case"], {})
            of_case.setdefault(resource, {**whole, "items": []})["items"].append(item)
    return lists


def _is_refused(pod, condition):
    return condition["reason"] == "Unschedulable" and not pod["status"].get("nominatedNodeName")


def _decisions(cluster, count):
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        pods = json.loads(cluster.get("/api/v1/pods?fieldSelector=metadata.name%3Dnew"))["items"]
        decided = {
            pod["metadata"]["labels"]["case"]: (
                pod["spec"].get("nodeName"),
                each.get("message", ""),
            )
            for pod in pods
            for each in pod["status"].get("conditions", ())
            if each["type"] == "PodScheduled"
            and (each["status"] == "True" or _is_refused(pod, each))
        }
        if len(decided) == count:
            return decided
        time.sleep(2)
    raise TimeoutError(f"kube-scheduler decided {len(decided)} of {count} pods in {PATIENCE_S} s")
