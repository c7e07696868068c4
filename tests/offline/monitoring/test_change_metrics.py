"""The gauges of rollouts, budgets and maintenance."""

import orjson

from placerd.core.replay import Replay
from placerd.service.telemetry.gauges import Gauges
from placerd.service.telemetry.status import Status


def gauges_after(*events):
    replay, status = Replay(), Status(60)
    for number, event in enumerate(events):
        is_report = event["type"] in ("node.heartbeat", "replica.status")
        list(replay.feed(orjson.dumps(event if is_report else event | {"id": f"e{number}"})))
    assert replay.dead_letters == 0
    status.become("leader")
    gauges = Gauges(status, most_zones=1)
    gauges.stats = replay.cell.stats()
    return {
        " ".join([each.name.removeprefix("placerd_"), *each.labels.values()]): each.value
        for family in gauges.collect()
        for each in family.samples
    }


def running(name, *nodes, **fields):
    request = {"type": "workload.place", "workload": name, "replicas": len(nodes), **fields}
    started = {"type": "replica.status", "workload": name, "state": "started"}
    return [
        request | {"pin": nodes},
        *(started | {"node": n, "replica": r} for r, n in enumerate(nodes)),
    ]


def test_budgets_and_replicas_are_counted_once():
    db = running("db", "a", "b", labels={"app": "db"}, max_unavailable=2)
    web = running("web", "b", "c", rollout={"canary": 1})
    shown = gauges_after(
        *({"type": "node.heartbeat", "node": name} for name in "abc"),
        {"type": "budget.put", "name": "voters", "selector": {"app": "db"}, "max_unavailable": 1},
        *db,
        *web,
        web[0] | {"data": "v2"},
        running("silent", "b", "c", max_unavailable=1)[0],
        running("unlimited", "b", "c")[0],
        {"type": "node.drain", "node": "a", "in_place": True},
        *({"type": "node.heartbeat", "node": "d", "ready": bool(n % 2)} for n in range(1, 8)),
    )
    wanted = {
        "rollouts rolling": 0,
        "rollouts paused": 1,
        "rollouts halted": 0,
        "budgets open": 1,
        "budgets spent": 2,
        "budgets exceeded": 1,
        "unavailable_replicas": 4,
        "stopped_replicas": 1,
        "flapping_nodes": 1,
    }
    assert {name: shown[name] for name in wanted} == wanted
