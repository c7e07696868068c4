"""The metrics of quotas, reservations and evictions."""

import orjson

from placerd.core.cell import Cell
from placerd.core.exchange import Input
from placerd.service.telemetry.metrics import Metrics
from tests.offline.monitoring.test_change_metrics import gauges_after


def node(name, cpu=4):
    return {"type": "node.heartbeat", "node": name, "capacity": {"cpu": cpu}}


def quota(team, **fields):
    return {"type": "quota.put", "name": team, "selector": {"team": team}, **fields}


def place(name, cpu, **fields):
    request = {"type": "workload.place", "workload": name, "labels": {"team": name}}
    return request | {"needs": {"cpu": cpu}} | fields


def test_quotas_and_reservations_are_counted_and_no_team_is_named():
    shown = gauges_after(
        {"type": "policy.set", "policy": {"heartbeat_timeout_s": 0}},
        *map(node, "abc"),
        quota("team-full", limit={"cpu": 3}, guarantee={"cpu": 1}),
        quota("team-open", limit={"cpu": 9, "gpu": 0}, guarantee={"cpu": 3}),
        *(place(f"team-{name}", 3) for name in ("full", "open", "over")),
        quota("team-over", limit={"cpu": 2}),
        place("large", 4, replicas=2, wait_s=600, reserve=True),
        place("later", 4, wait_s=600, time="1970-01-01T00:01:30Z"),
    )
    wanted = {
        "quotas open": 1,
        "quotas at_limit": 1,
        "quotas exceeded": 1,
        "borrowing_tenants": 1,
        "reservations": 1,
        "reserved_nodes": 2,
        "longest_wait_seconds": 90,
    }
    assert {name: shown[name] for name in wanted} == wanted
    assert not any("team" in name for name in shown)


def test_each_victim_is_counted_by_its_fate_and_none_for_a_dry_run():
    urgent = place("urgent", 6, priority=1, preempt=True)
    events = [
        node("a", 6),
        place("low", 2, replicas=3, id="low"),
        node("b", 2),
        urgent | {"id": "tried", "dry_run": True},
        urgent | {"id": "meant"},
    ]
    cell, metrics = Cell("main"), Metrics()
    cell.lead(0)
    for offset, event in enumerate(events):
        cell.handle(Input(orjson.dumps(event), None, 0, offset, 0))
    metrics.count_committed(cell.batch().outputs)
    counted = {
        fate: metrics.registry.get_sample_value("placerd_evicted_replicas_total", {"fate": fate})
        for fate in ("moved", "removed")
    }
    assert counted == {"moved": 1, "removed": 2}
