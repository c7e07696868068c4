"""The queue, usage, victims and roles, as the commands show them."""

import json

import pytest

from tests.offline.commands.support import objects, offline, place, placerd, rows

VISION = {"labels": {"team": "vision"}}
QUOTA = {"type": "quota.put", "name": "vision", "selector": {"team": "vision"}}
ROLES = [
    {"name": "leader", "needs": {"cpu": "500m"}, "selector": {"disk": "ssd"}},
    {"name": "worker", "replicas": 2, "needs": {"cpu": 3, "memory": "1Gi"}},
]
# Each of the three nodes has 8 cores, and `web` takes half of one on two of them.
BATCH = place("batch", replicas=3, needs={"cpu": 7}, run_s=600)


def waiter(name, cpu, **fields):
    return place(name, needs={"cpu": cpu}, wait_s=3600) | fields


def test_the_queue_is_in_order_and_says_what_each_waits_for():
    events = [
        QUOTA | {"limit": {"cpu": 3}, "guarantee": {"cpu": 2}},
        BATCH,
        waiter("plain", 4),
        waiter("capped", 4, **VISION),
        waiter("owed", 2, **VISION),
        waiter("huge", 99, reserve=True),
        waiter("large", 6, reserve=True, priority=5, nodes=["a-1"]),
        waiter("hasty", 6, reserve=True, priority=4, nodes=["a-2"], wait_s=60),
        waiter("blind", 8, reserve=True, priority=3, nodes=["b-1"]),
    ]
    shown = [row.replace(" 1970-01-01 00:00:00Z", "") for row in rows(offline("queue", *events))]
    assert shown[1:] == [
        "1 large 5 - 6 cpu in 1 replica room reserved on a-1; can start by 1970-01-01 00:10:00Z",
        "2 hasty 4 - 6 cpu in 1 replica room reserved on a-2; free by 1970-01-01 00:10:00Z, "
        "after its wait ends",
        "3 blind 3 - 8 cpu in 1 replica room reserved on b-1; no start is known",
        "4 owed 0 vision (within guarantee) 2 cpu in 1 replica room",
        "5 capped 0 vision 4 cpu in 1 replica the quota vision",
        "6 plain 0 - 4 cpu in 1 replica room",
        "7 huge 0 - 99 cpu in 1 replica room, and can reserve none",
    ]
    assert rows(offline("queue --first 2", *events))[-1] == "and 5 more; see --first"
    [first] = objects(offline("queue --first 1 --json", *events))
    assert ([each["workload"] for each in first["waiting"]], first["total_waiting"]) == (
        ["large"],
        7,
    )
    assert rows(offline("queue")) == ["Nothing is waiting."]


def test_usage_sets_each_resource_against_its_guarantee_and_limit():
    events = [
        place("train", replicas=2, needs={"cpu": 3, "memory": "2Gi"}, **VISION),
        QUOTA | {"limit": {"cpu": 6, "memory": "3Gi", "gpu": 0}, "guarantee": {"cpu": 4}},
        waiter("more", 1, **VISION),
    ]
    assert rows(offline("usage", *events)) == [
        "QUOTA SHARE WEIGHT WAITING RESOURCE USED GUARANTEE LIMIT STATE",
        "vision 25% 1 1 cpu 6 4 6 at limit, borrowing",
        "gpu 0 - 0",
        "memory 4Gi - 3Gi exceeded",
        "replicas 2 - -",
    ]
    assert rows(offline("usage --by team", *events)) == [
        "TEAM REPLICAS CPU MEMORY",
        "vision 2 6 4Gi",
        "(no such label) 2 1 2Gi",
    ]


def test_a_dry_run_lists_its_victims_and_a_rejection_names_its_quota():
    urgent = "place urgent --cpu 6 --pattern a-2 --priority 9 --dry-run"
    assert "preempt" in offline(urgent, BATCH, status=1).stdout
    [listing] = objects(offline("workloads --json", BATCH))
    [there] = [p for p in listing["workloads"][0]["placements"] if p["node"] == "a-2"]
    assert rows(offline(f"{urgent} --preempt", BATCH))[-2:] == [
        "WOULD EVICT REPLICA FROM",
        f"batch {there['replica']} a-2",
    ]
    capped = offline(f"{urgent} --label team=vision", QUOTA | {"limit": {"cpu": 1}}, status=1)
    assert "quota vision" in rows(capped)


def test_the_plan_of_a_drain_says_that_it_evicts():
    urgent = place("urgent", needs={"cpu": 7}, prefer="a-2", priority=1, preempt=True)
    shown = rows(offline("drain a-2 --dry-run", urgent, BATCH | {"replicas": 2}))
    assert "To make room, it evicts 1 replica from other nodes." in shown


def test_the_flags_make_the_request_that_the_file_does():
    flags = "--priority 3 --preempt --not-preemptible --run-for 90 --gang --within zone"
    roles = "--role leader --role worker:2:cpu=3,memory=1Gi --wait 5 --reserve"
    fields = {"priority": 3, "preempt": True, "preemptible": False, "run_s": 90, "gang": True}
    same = place("train", **fields, within="zone", roles=[{"name": "leader"}, ROLES[1]])
    [made] = objects(offline(f"place train {flags} {roles} --dry-run --json", same))
    [before] = objects(offline("explain train --json", same))
    assert (made["generation"], made["placements"]) == (before["seq"], before["placements"])
    shown = rows(offline(f"place train {flags} {roles} --dry-run"))
    assert "runs at most 90 s" in shown
    assert any(row.startswith("role worker: 2 replicas of 3 cpu, 1Gi memory on") for row in shown)


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        ("place x --reserve", "needs --wait"),
        ("place x --run-for nan", "--run-for must be"),
        ("place x --role worker:cpu=1", "NAME:N:NEEDS"),
        ("place x --role worker:2:cpu", "KEY=VALUE"),
        ("place x --role worker --replicas 2", "roles"),
        ("place x --role worker --cpu 2", "roles"),
        ("quota put q --selector a=b --limit gpu=many", "limit.gpu"),
        ("quota put q --selector a=b --weight inf", "--weight"),
    ],
)
def test_a_mistake_is_named(command, problem):
    assert problem in offline(f"{command} --dry-run", status=2).output


def test_a_size_with_no_unit_is_pointed_out_in_a_role_and_a_quota():
    for command in "place x --role a:1:memory=64", "quota put q --selector a=b --limit memory=64":
        assert "memory: 64 is in bytes" in offline(f"{command} --dry-run").stderr


def test_what_nobody_asked_for_is_told_with_its_cause():
    done = {"type": "replica.status", "node": "a-1", "workload": "short", "state": "completed"}
    events = [
        {"type": "policy.set", "policy": {"heartbeat_timeout_s": 0}},
        place("short", replicas=2, nodes=["a-1"]),
        done | {"replica": 0},
        done | {"replica": 1},
        BATCH,
        place("urgent", needs={"cpu": 6}, nodes=["a-2"], priority=1, preempt=True),
        {"type": "clock", "time": 600},
    ]
    watched = offline("watch", *events).stdout
    for told in (
        "short: left a-1; replica 0 completed on a-1 (completed)",
        "short: replica 1 completed on a-1, and was its last (completed)",
        "batch: left a-2; 1 replica made way for urgent (preempted)",
        "urgent: on a-2; evicted 1 replica of batch",
        "batch: its run_s of 600 is over (expired)",
    ):
        assert told in watched
    searched = offline("history --node a-2", *events).stdout
    assert "batch (preempted)" in searched and "evicts replica batch/" in searched
    assert "batch (expired)" in offline("history --node b-1", *events).stdout
    assert rows(offline("explain batch", *events))[0] == "released batch"
    assert "1/1 (1 completed)" in offline("workloads", *events[:3]).stdout


def test_quotas_and_roles_are_exported_and_compared_by_meaning(tmp_path):
    quota = QUOTA | {"limit": {"cpu": "7500m", "memory": "8Gi"}, "guarantee": {"cpu": 2}}
    train = place("train", roles=ROLES, gang=True, preempt=True, priority=2, **VISION)
    cell = [quota | {"weight": 1.5, "max_priority": 0x10}, train]
    offline(f"export --out {tmp_path}/out", *cell)
    assert (tmp_path / "out/quotas/vision.yaml").exists()
    offline(f"diff {tmp_path}/out", *cell)

    def diff(*events, status):
        (tmp_path / "new.json").write_text(json.dumps(events))
        return rows(offline(f"diff {tmp_path}/new.json", *cell, status=status))

    respelt = [ROLES[0] | {"replicas": 1, "needs": {"cpu": 0.5}}, ROLES[1]]
    diff(cell[0], train | {"roles": respelt, "wait_s": 60, "reserve": True}, status=0)
    shown = diff(cell[0] | {"guarantee": {"cpu": 3}}, train | {"roles": ROLES[:1]}, status=1)
    assert "guarantee.cpu 2 -> 3" in shown
    assert [row.split()[0] for row in shown].count("roles") == 1
    assert not any(row.startswith("limit") for row in shown)
    assert "Example: placerd quota put" in placerd("quota --help").stdout
