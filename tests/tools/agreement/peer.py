"""Asks the real kube-scheduler about every case, on one control plane."""

import json
import time
from typing import NamedTuple

from placerd.local.programs import conda_program
from tests.tools.agreement.cases import RUNTIME_CLASS
from tests.tools.peer import kube

PACKAGES = ("kubernetes-server=1.34", "etcd")
PATIENCE_S = 600


class Verdict(NamedTuple):
    """One case: the API server's lists from before the scheduler ran, and what that chose."""

    name: str
    lists: dict
    node: str | None
    message: str


def ask(cases):
    with kube.cluster(str(conda_program("kube-scheduler", *PACKAGES).parent)) as cluster:
        _create(cluster, cases)
        lists = _lists_by_case(cluster)
        # Started last, the scheduler has seen every object before its first decision.
        cluster.start_scheduler(score_percent=100)
        decided = _decisions(cluster, len(cases))
    return [Verdict(case.name, lists[case.name], *decided[case.name]) for case in cases]


def _create(cluster, cases):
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
            and (each["status"] == "True" or each["reason"] == "Unschedulable")
        }
        if len(decided) == count:
            return decided
        time.sleep(2)
    raise TimeoutError(f"kube-scheduler decided {len(decided)} of {count} pods in {PATIENCE_S} s")
