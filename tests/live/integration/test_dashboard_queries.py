"""The committed dashboards and rules, on real Prometheus, with a leader and a standby."""

import math
import re
import time

import pytest

from tests.support import LiveCell
from tests.support.events import heartbeat, place
from tests.support.prometheus import Prometheus, alert_rules, dashboards, promtool
from tests.support.waiting import wait_until

GI = 1 << 30
SMALL_WORKLOADS = 300
CAPACITY = {"cpu": 64, "memory": "64Gi", "disk": "1000Gi", "gpu": 2}
PANELS = [each for board in dashboards() for each in board["panels"] if each["type"] != "row"]


@pytest.fixture(scope="module")
def cell(servers, tmp_path_factory):
    with LiveCell(servers, tmp_path_factory.mktemp("dashboards")) as live:
        yield live


@pytest.fixture(scope="module")
def prometheus(cell, tmp_path_factory):
    daemons = [cell.start(), cell.start()]
    # The same daemons under a second name would double whatever ignores the cell variable.
    cells = {name: [each.address for each in daemons] for name in (cell.name, "twin")}
    with Prometheus(tmp_path_factory.mktemp("prometheus"), cells) as server:
        wait_until(lambda: [n for _, n in server.query("sum(placerd_ready)")] == [4], "scrapes")
        wait_until(lambda: server.query("placerd_leader == 1"), "a leader")
        put_under_load(cell, daemons[0])
        wait_until(lambda: has_caught_up(server, cell), "Prometheus to see the end of the load")
        yield server


def put_under_load(cell, daemon):
    policy = {"type": "policy.set", "id": "policy", "policy": {"heartbeat_timeout_s": 0}}
    cell.decide(policy, "control")
    nodes = [
        heartbeat(name, zone=name[0]) | {"capacity": CAPACITY} for name in ("a1", "a2", "b1", "b2")
    ]
    cell.register(daemon, *nodes, heartbeat("c1", zone="c") | {"ready": False})
    cell.decide({"type": "node.cordon", "id": "cordon", "node": "b2"}, "control")
    quota = {"type": "quota.put", "id": "quota", "name": "all", "selector": {}}
    cell.decide(quota | {"limit": {"gpu": 1}}, "control")
    needs = {"cpu": 2, "memory": "4Gi", "disk": "90Gi", "gpu": 1}
    cell.decide(place("big", needs=needs, selector={"zone": "a"}, max_unavailable=1))
    small = (place(f"w{n}", cpu="100m", selector={"zone": "b"}) for n in range(SMALL_WORKLOADS))
    cell.send("requests", *small, b"not json", place("huge", 65), place("patient", 65, wait_s=600))
    cell.answer("patient")


def has_caught_up(prometheus, cell):
    signs = (
        "placerd_waiting_requests == 1",
        f"placerd_decision_latency_seconds_count == {SMALL_WORKLOADS + 3}",
        'placerd_risks_firing{kind="zone_offline"} == 1',
        "sum by (cell) (placerd_consumer_lag_records) == 0",
    )
    return all(
        cell.name in {labels["cell"] for labels, _ in prometheus.query(each)} for each in signs
    )


def filled_in(target, cell):
    """The query as Grafana would send it."""
    return re.sub(r"\$__(rate_interval|range)", "5m", target["expr"]).replace("$cell", cell.name)


@pytest.fixture
def shown(prometheus, cell):
    def values_by_legend(title):
        [panel] = [each for each in PANELS if each["title"] == title]
        return {
            target["legendFormat"].replace("{{", "{").replace("}}", "}").format(**labels): value
            for target in panel["targets"]
            for labels, value in prometheus.query(filled_in(target, cell))
        }

    return values_by_legend


@pytest.mark.parametrize("panel", PANELS, ids=lambda panel: panel["title"])
def test_every_query_returns_numbers_and_the_labels_of_its_legend(panel, prometheus, cell):
    now = time.time()
    for target in panel["targets"]:
        query = filled_in(target, cell)
        found = prometheus.get("query_range", query=query, start=now - 10, end=now, step=1)[
            "result"
        ]
        assert found, query
        for series in found:
            assert math.isfinite(float(series["values"][-1][1])), query
            assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= set(series["metric"])


def test_the_figures_are_the_truth_although_there_is_a_standby(shown):
    truth = {
        "Leaders": 1,
        "Ready standbys": 1,
        "Lag": 0,
        "Nodes": 5,
        "Offline": 1,
        "Out of service": 1,
        "Workloads": SMALL_WORKLOADS + 1,
        "Replicas": SMALL_WORKLOADS + 1,
        "Waiting": 1,
        "Critical risks": 1,
    }
    assert {title: shown(title)[title] for title in truth} == truth
    assert sorted(shown("Roles").values()) == [1, 2]


def test_the_fleet_charts_are_the_truth(shown):
    assert shown("Nodes by state") == {"online": 3, "offline": 1, "cordoned": 1, "draining": 0}
    assert shown("Rollouts by state") == {"rolling": 0, "paused": 0, "halted": 0}
    assert shown("Budgets") == {"open": 0, "spent": 1, "exceeded": 0}
    assert shown("Quotas") == {"open": 0, "at_limit": 1, "exceeded": 0, "borrowing": 0}
    assert shown("Reservations") == {"requests": 0, "nodes": 0}
    assert shown("Replicas out of service") == {"unavailable": 1, "stopped": 0}
    assert shown("Online share by zone") == {"a": 1, "b": 1, "c": 0}
    assert shown("Replicas by zone") == {"a": 1, "b": SMALL_WORKLOADS, "c": 0}
    assert shown("CPU: whole cell") == {"in use": 32, "allocatable": 4 * 64 + 4}
    assert shown("CPU: unused by zone") == {"a": 126, "b": 98, "c": 4}
    assert shown("Memory: whole cell") == {"in use": 4 * GI, "allocatable": 5 * 64 * GI}
    assert shown("Disk: share in use by zone") == {"a": 0.05, "b": 0}
    assert shown("GPU: share in use by zone") == {"a": 0.25, "b": 0}
    assert shown("Free GPU") == {"free": 5, "of which stranded": 0}
    assert shown("Unhealthy cards by zone") == {"a": 0, "b": 0, "c": 0}
    assert shown("Risks by kind").items() >= {
        ("zone_offline (critical)", 1),
        ("node_offline (warn)", 1),
    }


def test_each_decision_is_counted_once_and_the_first_rejection_shows(prometheus, cell, shown):
    totals = prometheus.query(
        f'sum by (outcome) (placerd_decisions_total{{cell="{cell.name}"}}) > 0'
    )
    counted = {labels["outcome"]: count for labels, count in totals}
    assert counted == {"placed": SMALL_WORKLOADS + 1, "rejected": 1, "waiting": 1}
    assert list(shown("Rejections by reason")) == ["cpu"]


def test_the_cell_variable_lists_the_cells(prometheus, cell):
    for board in dashboards():
        variable = board["templating"]["list"][1]["query"]
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable).groups()
        assert prometheus.get(f"label/{label}/values", **{"match[]": metric}) == [cell.name, "twin"]


def test_the_rules_use_real_metrics_and_only_the_dead_letter_raises_an_alert(prometheus):
    used = set(
        re.findall(r"placerd_(?!alerts_)\w+", " ".join(r["expr"] for r in alert_rules().values()))
    )
    assert used <= set(prometheus.get("label/__name__/values"))
    alerts = 'ALERTS{alertstate="firing", alertname!="PlacerdDeadMansSwitch"}'
    firing = wait_until(lambda: prometheus.query(alerts), "an alert")
    assert {labels["alertname"] for labels, _ in firing} == {"PlacerdDeadLetters"}


@pytest.mark.usefixtures("prometheus")
def test_promtool_finds_no_fault_in_the_metrics_of_either_role(cell):
    for daemon in cell.daemons:
        promtool("check", "metrics", text=daemon.request("/metrics")[1].decode())
