"""Planned work and bad releases, from a real cell through both ways to an alert."""

import time
from contextlib import ExitStack
from itertools import count

from tests.live.alerts.support import Alertmanager, sample_for
from tests.support import wait_until
from tests.support.prometheus import Prometheus

ZONE_A, OTHERS = ("a1", "a2", "a3"), ("b1", "c1")
_ids = count()


def beat(node, ready=True):
    described = {"capacity": {"cpu": 8}, "labels": {"zone": node[0]}}
    return {"type": "node.heartbeat", "node": node, "ready": ready, **described}


class Operator:
    def __init__(self, cell):
        self.cell, self.daemon = cell, cell.start_leader()
        self.send("policy.set", policy={"heartbeat_timeout_s": 0})

    def send(self, kind, **fields):
        answer = self.cell.decide({"type": kind, "id": f"e{next(_ids)}", **fields}, "control")
        assert answer["outcome"] in ("applied", "placed"), answer
        return answer

    def place(self, name, team, **fields):
        return self.send("workload.place", workload=name, labels={"team": team}, **fields)

    def report(self, decision, state="started"):
        for each in decision["placements"]:
            if each["revision"] == decision["revision"]:
                replica = {"node": each["node"], "replica": each["replica"], "state": state}
                report = {"type": "replica.status", "workload": decision["workload"], **replica}
                self.cell.send("heartbeats", report)

    def run(self, name, team, **fields):
        decision = self.place(name, team, **fields)
        self.report(decision)
        wanted = len(decision["placements"])
        wait_until(lambda: self.workload(name)["available"] == wanted, f"{name} to start")

    def workload(self, name):
        return self.daemon.ask("query.workloads", workload=name)["workloads"][0]

    def set_ready(self, node, ready):
        self.cell.send("heartbeats", beat(node, ready))
        wait_until(
            lambda: self.daemon.ask("query.nodes", nodes=[node])["nodes"][0]["online"] == ready,
            f"the heartbeat of {node}",
        )


def told(hooks):
    """Each notification of a firing alert, as its receiver, kind and subject."""
    return {
        (path, alert["labels"]["kind"], alert["labels"]["subject"])
        for path, _, body in hooks.posts
        for alert in body["alerts"]
        if alert["status"] == "firing"
    }


def wait_to_tell(hooks, *wanted):
    wait_until(lambda: set(wanted) <= told(hooks), f"notifications of {wanted}")


def paging_rules(prometheus, once):
    """The critical alerts that fire, or would after their `for`, when it has seen that."""
    wait_until(lambda: prometheus.query(once), once)
    judged = f'timestamp(ALERTS{{alertname="PlacerdDeadMansSwitch"}}) > {time.time()}'
    wait_until(lambda: prometheus.query(judged), "the rules to be evaluated")
    return prometheus.query('ALERTS{level="critical"}')


def test_a_zone_in_maintenance_pages_nobody_until_a_quorum_is_lost(
    cell, hooks, start_router, tmp_path
):
    with ExitStack() as servers:
        alertmanager = servers.enter_context(Alertmanager(tmp_path / "am", sample_for(hooks)))
        router, operator = start_router(alertmanager.url), Operator(cell)
        scraped = ({cell.name: [each.address]} for each in (operator.daemon, router))
        prometheus = servers.enter_context(Prometheus(tmp_path / "prometheus", *scraped))
        cell.register(operator.daemon, *map(beat, ZONE_A + OTHERS))
        operator.run("db", "data", replicas=3, pin=["a1", *OTHERS], max_unavailable=1)
        operator.run("files", "shop", pin="a2", movable=False)
        operator.run("cache", "shop", pin="a3", max_unavailable=1)
        operator.run("logs", "data", replicas="all", max_unavailable=1)
        operator.run("web", "shop", replicas=3)

        operator.send("node.drain", selector={"zone": "a"}, in_place=True)
        operator.daemon.wait_for_metric("placerd_stopped_replicas", 3)
        for node in ZONE_A:
            operator.set_ready(node, False)
        wait_until(lambda: is_held(alertmanager, "zone_offline"), "the zone's alert")
        stopped = [("/data-chat", "db"), ("/shop-chat", "files"), ("/shop-chat", "cache")]
        wait_to_tell(hooks, *((path, "replicas_missing", name) for path, name in stopped))
        assert [
            a["labels"] for a in alertmanager.alerts() if a["labels"]["level"] == "critical"
        ] == []
        assert not [each for each in told(hooks) if each[0].endswith("-pager")]
        assert paging_rules(prometheus, once='placerd_zone_online_nodes{zone="a"} == 0') == []

        operator.set_ready("b1", False)
        wait_to_tell(hooks, ("/data-pager", "replicas_missing", "db"))


def test_each_risk_of_a_change_reaches_its_teams_chat(cell, hooks, start_router, tmp_path):
    with Alertmanager(tmp_path / "alertmanager", sample_for(hooks)) as alertmanager:
        start_router(alertmanager.url)
        operator = Operator(cell)
        cell.register(operator.daemon, *map(beat, ZONE_A + OTHERS))
        quorum = {"replicas": 3, "max_unavailable": 1}
        operator.run("db", "data", nodes=["a1", "a2", "b1"], **quorum)
        operator.place("db", "data", exclude=["a3"], **quorum)
        for name, more in (("web", {}), ("toy", {"alert": "info"})):
            rolled = {"replicas": 2, "nodes": OTHERS, "rollout": {}, **more}
            operator.run(name, "shop", **rolled)
            operator.report(operator.place(name, "shop", data="bad", **rolled), "failed")
        for ready in (False, True) * 3:
            operator.set_ready("a3", ready)

        wait_to_tell(
            hooks,
            ("/data-chat", "quorum_in_one_zone", "db"),
            ("/shop-chat", "rollout_stalled", "web"),
            ("/platform-chat", "node_flapping", "a3"),
        )
        wait_until(lambda: is_held(alertmanager, "rollout_stalled", subject="toy"), "toy's alert")
        assert "toy" not in {subject for *_, subject in told(hooks)}
        operator.daemon.wait_for_metric("placerd_rollouts", 2, state="halted")
        operator.daemon.wait_for_metric("placerd_flapping_nodes", 1)


def is_held(alertmanager, kind, **labels):
    wanted = {"kind": kind, "level": "info", **labels}.items()
    return any(wanted <= each["labels"].items() for each in alertmanager.alerts())
