"""Losses in the middle of a rollout, while drains take from the same budget."""

from math import inf

from tests.support import wait_until
from tests.tools.chaos import traffic
from tests.tools.chaos.agents import PREFIX
from tests.tools.chaos.faults import leaders, losses

REPLICAS = 8
KILLS = (leaders.killed_before_commit, leaders.killed_after_commit, leaders.killed_in_mid_publish)


def leader_and_redis_lost_in_rollout(lab):
    name = f"{PREFIX}{len(lab.history.faults)}"
    request = {
        "type": "workload.place",
        "workload": name,
        "replicas": REPLICAS,
        "nodes": traffic.HEALTHY[6:14],  # three of them are drained now and then
        "max_unavailable": lab.random.choice([1, 2]),
        "rollout": {"max_surge": lab.random.choice([0, 1])},
    }
    _ask(lab, request | {"id": f"{name}-old", "data": "old"})
    wait_until(lambda: _listed(lab, name)["available"] == REPLICAS, "the first revision")
    lab.agents.allowance = 0
    _ask(lab, request | {"id": f"{name}-new", "data": "new"})
    strikes = [lab.random.choice(KILLS), losses.redis_emptied]
    for strike in lab.random.sample(strikes, len(strikes)):
        lab.agents.allowance += 1  # so that a report or its step is under way
        strike(lab)
        if not _listed(lab, name)["rollout"]:
            lab.violate("rollout_cut_short", f"{name} ended before its replicas had started")
    lab.agents.allowance = inf
    wait_until(lambda: not _listed(lab, name)["rollout"], f"the rollout of {name} to end")


def _ask(lab, request):
    lab.load.send("requests", request)
    wait_until(lambda: lab.recorder.answers[request["id"]], "the request's answer")


def _listed(lab, name):
    daemon = lab.daemons.leader().daemon
    return daemon.ask("query.workloads", workload=name)["workloads"][0]


WEIGHTS = {leader_and_redis_lost_in_rollout: 4}
