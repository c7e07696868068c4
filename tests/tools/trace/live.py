"""Runs a trace's events through a live cell, and through `placerd replay`."""

import json
import subprocess
import sys
import time

from tests.support import LiveCell, wait_until

# The trace has no heartbeats after the first.
POLICY = {"type": "policy.set", "id": "policy", "policy": {"heartbeat_timeout_s": 0}}


def through_servers(servers, folder, nodes, tasks):
    """The answers, the seconds from first send to last answer, and the placements in Redis.

    Kafka orders records within a partition only. So each topic's events are known to be applied
    before the next topic's are sent, and all requests share one partition. The heartbeats do not:
    the order in which nodes register must not matter.
    """
    with LiveCell(servers, folder) as cell:
        leader = cell.start_leader(partitions=3)
        assert cell.decide(POLICY, "control")["outcome"] == "applied"
        cell.register(leader, *(node.heartbeat() for node in nodes))
        requests = [task.request() for task in tasks]

        started = time.perf_counter()
        cell.send("requests", *requests, partition=0)
        wait_until(lambda: len(cell.messages("decisions")) > len(tasks), "every answer", 600)
        seconds = time.perf_counter() - started

        # A new process knows only what Redis holds.
        leader.kill()
        successor = cell.start()
        wait_until(lambda: successor.health()["ok"], "a second daemon to load the cell")
        stored = successor.ask("query.workloads")["workloads"]
        return _decisions(cell.outputs("decisions")), seconds, stored


def through_replay(nodes, tasks):
    events = [POLICY, *(node.heartbeat() for node in nodes), *(task.request() for task in tasks)]
    replay = subprocess.run(
        [sys.executable, "-m", "placerd", "replay", "-"],
        input="\n".join(map(json.dumps, events)),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return _decisions(map(json.loads, replay.stdout.splitlines()))


def _decisions(outputs):
    return [output for output in outputs if output["type"] == "decision"]
