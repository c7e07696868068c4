"""Jobs, PriorityClasses and ResourceQuotas."""

import pytest

from placerd.importers import kubernetes
from tests.offline.importers.importing import SAMPLES, Imported
from tests.offline.importers.kubernetes import GIB, container, controller, node, pod, run

JOB = "default/job/work"
DONE = {"conditions": [{"type": "Complete", "status": "True"}]}


def job(status=None, cpu=1, **spec):
    spec.setdefault("activeDeadlineSeconds", 600)
    spec["template"] = {"spec": {"containers": [container(cpu)]}}
    return {
        "kind": "Job",
        "metadata": {"name": "work"},
        "spec": spec,
        "status": status,
    }


def its_pod(name):
    made = pod(name, nodeName="a", owner=("Job", "work"))
    made["metadata"]["ownerReferences"][0]["apiVersion"] = "batch/v1"
    return made


def priority_class(name, value, **fields):
    return {"kind": "PriorityClass", "metadata": {"name": name}, "value": value, **fields}


def quota(hard, **spec):
    return {"kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": hard, **spec}}


def test_the_sample_is_carried_over_whole_and_its_quota_holds_its_job_back():
    imported = Imported(kubernetes, (SAMPLES / "sharing.yaml").read_text())
    assert imported.skipped == []
    [put] = [each for each in imported.events if each["type"] == "quota.put"]
    assert put["limit"] == {"cpu": 6.5, "memory": 16 * GIB, "gpu": 2, "replicas": 10}
    made = imported.decision("vision/job/train")
    assert (len(made["placements"]), made["missing"]) == (2, 1)
    assert (made["quota"], made["run_s"]) == ("vision/compute", 3600)


@pytest.mark.parametrize(
    ("given", "replicas", "loss"),
    [
        (job(), 1, None),
        (job(parallelism=3), 3, None),
        (job(parallelism=3, completions=2), 2, None),
        (job({"succeeded": 8}, parallelism=3, completions=10), 2, None),
        (job(parallelism=2, completions=10), 2, "completions beyond"),
        (job(parallelism=3, suspend=True, activeDeadlineSeconds=5), 0, None),
        (job(backoffLimit=6), 1, "backoffLimit"),
        (job(activeDeadlineSeconds=None), 1, None),
        (job(replicas=3), 1, "which a Job does not have"),
        (job(DONE), None, "has finished"),
        (job({"succeeded": 2}, completions=2), None, "has finished"),
        (job({"succeeded": 1}, parallelism=2), None, "has finished"),
    ],
)
def test_a_job_has_the_pods_that_it_would_run_now(given, replicas, loss):
    imported = run(node("a"), given)
    held = imported.workloads().get(JOB)
    assert (held and len(held["placements"])) == replicas
    assert [loss in each for each in imported.skipped] == [True] * bool(loss)


def test_a_job_waits_for_room_and_goes_when_its_replicas_have_completed():
    imported = run(node("a"), pod("first", nodeName="a"), job(cpu=4))
    assert imported.decision(JOB)["outcome"] == "waiting"
    imported.send({"type": "workload.release", "id": "r", "workload": "default/first"})
    report = {"type": "replica.status", "node": "a", "workload": JOB, "replica": 0}
    imported.send(report | {"state": "completed"})
    assert (imported.decision(JOB)["cause"], imported.workloads()) == ("completed", {})


@pytest.mark.parametrize(
    ("objects", "names"),
    [
        ([job(activeDeadlineSeconds=None)], [JOB]),
        ([job(activeDeadlineSeconds=None), its_pod("x"), its_pod("y")], [JOB, "default/y"]),
        ([job(DONE), its_pod("x")], ["default/x"]),
        ([its_pod("x")], ["default/x"]),
    ],
)
def test_a_job_with_no_deadline_and_a_pod_of_one_are_jobs_of_the_longest_time(objects, names):
    imported = run(node("a"), pod("service", nodeName="a"), *objects)
    times = {name: imported.decision(name).get("run_s") for name in imported.workloads()}
    assert times == dict.fromkeys(names, 10**9) | {"default/service": None}


def test_a_running_job_is_adopted_and_a_manifest_does_not_undo_its_progress():
    dumped = job({"succeeded": 1}, parallelism=2, completions=4, activeDeadlineSeconds=60)
    dumped["metadata"]["uid"] = "u"
    wider = job(parallelism=9, completions=4, activeDeadlineSeconds=60)
    imported = run(node("a"), dumped, its_pod("work-x"), its_pod("work-y"), wider)
    assert list(imported.workloads()) == [JOB]
    assert imported.nodes_of(JOB) == ["a"] * 3
    assert ["how long it has run" in each for each in imported.skipped] == [True]


CLASSES = [
    priority_class("high", 100),
    priority_class("polite", 50, preemptionPolicy="Never"),
    priority_class("usual", 10, globalDefault=True),
    priority_class("spare", -5),
]


@pytest.mark.parametrize(
    ("spec", "priority", "preempt"),
    [
        ({"priorityClassName": "high"}, 100, True),
        ({"priorityClassName": "polite"}, 50, None),
        ({"priorityClassName": "spare"}, -5, None),
        ({"priorityClassName": "system-node-critical"}, 2_000_001_000, True),
        ({}, 10, True),
        ({"priority": 0}, None, True),
        ({"priorityClassName": "gone", "priority": 7, "preemptionPolicy": "Never"}, 7, None),
    ],
)
def test_a_class_gives_the_priority_unless_the_pod_has_its_own(spec, priority, preempt):
    imported = run(*CLASSES, pod("p", **spec))
    [request] = imported.events
    assert (request.get("priority"), request.get("preempt")) == (priority, preempt)
    assert imported.skipped == []


def test_a_higher_class_evicts_what_was_placed_and_says_that_it_cannot_evict_what_is_pinned():
    before = run(node("a"), *CLASSES, controller("ReplicaSet", 3, priorityClassName="spare"))
    urgent = pod("urgent", priorityClassName="high", containers=[container(2)])
    after = run(node("a"), *CLASSES, pod("old", nodeName="a"), urgent, before=before.events)
    victims = after.decision("default/urgent")["victims"]
    assert [each["workload"] for each in victims] == ["default/replicaset/web"] * 2
    assert after.skipped == [
        "Pod default/old: that it can be preempted; it is pinned, and so is never evicted"
    ]


def test_a_quota_binds_new_pods_of_its_namespace_and_refuses_nothing_that_runs():
    running = [pod(name, nodeName="a") for name in "xy"]
    hard = {"cpu": "9", "requests.cpu": "1", "limits.cpu": "2", "requests.storage": "1Ti"}
    imported = run(node("a"), quota(hard), *running, pod("new"), pod("new", namespace="other"))
    assert list(imported.workloads()) == ["default/x", "default/y", "other/new"]
    assert imported.decision("default/new")["quota"] == "default/q"
    assert [each.split("'")[1] for each in imported.skipped] == ["limits.cpu", "requests.storage"]


def test_a_limit_of_none_is_kept_and_a_quota_with_scopes_is_left_out():
    assert run(node("a"), quota({"pods": "0"}), pod("p")).workloads() == {}
    scoped = run(node("a"), quota({"pods": "0"}, scopes=["BestEffort"]), pod("p"))
    assert (list(scoped.workloads()), len(scoped.skipped)) == (["default/p"], 1)
