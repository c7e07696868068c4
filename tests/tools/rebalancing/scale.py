"""A plan for 5,000 nodes and 50,000 replicas, and the longest that a request waits meanwhile."""

import argparse
import sys
import time
from random import Random

import orjson

from placerd.core import Cell
from placerd.core.exchange import Input
from tests.tools.rebalancing.fleets import apart

NODES, REPLICAS = 5000, 50_000
BAR_S = 30
FOLLOW_UP_S = 0.01  # as in the daemon's batch


def events():
    """Every workload has five replicas, and every fifth keeps them apart. One in ten was placed
    while zone `a` alone had nodes, and the last nodes came after all were placed."""
    random = Random(1)
    yield {"type": "policy.set", "policy": {"heartbeat_timeout_s": 0}}
    workloads = REPLICAS // 5
    arrivals = {0: ("a", 1500), workloads // 10: ("bc", 3000), workloads - 1: ("abc", 500)}
    for number in range(workloads):
        zones, count = arrivals.get(number, ("", 0))
        for place in range(count):
            cpu = random.choice([32, 48, 64])
            yield {
                "type": "node.heartbeat",
                "node": f"n{number}-{place}",
                "labels": {"zone": zones[place % len(zones)]},
                "capacity": {"cpu": cpu, "memory": f"{4 * cpu}Gi"},
            }
        name, cpu = f"w{number}", random.choice([0.5, 1, 2, 3, 4, 8])
        yield {
            "type": "workload.place",
            "workload": name,
            "replicas": 5,
            "labels": {"app": name},
            "needs": {"cpu": cpu, "memory": f"{cpu * random.choice([1, 2, 4, 8])}Gi"},
            "affinity": [apart(name, required=True)] if number % 5 == 0 else [],
        }


class Leader:
    """Batches as the daemon makes them, timed in processor seconds."""

    def __init__(self):
        self.cell, self._sent = Cell(), 0
        self.cell.lead(0)

    def batch(self, *events):
        """How long it took, and the answers."""
        started = time.process_time()
        for event in events:
            self._sent += 1
            named = {} if event["type"] == "node.heartbeat" else {"id": f"e{self._sent}"}
            self.cell.handle(Input(orjson.dumps(event | named), None, 0, 0, 0))
        for work in self.cell.settle, self.cell.assess:
            until = time.process_time() + FOLLOW_UP_S
            work(lambda until=until: time.process_time() > until)
        outputs = [orjson.loads(each.value) for each in self.cell.batch().outputs if each.value]
        self.cell.commit()
        return time.process_time() - started, [each for each in outputs if each.get("request")]


def measure(leader, goal, max_moves, **more):
    """Each batch from the command to the plan's end also decides a request, or releases it."""
    small = {"type": "workload.place", "workload": "meanwhile", "needs": {"cpu": 0.1}}
    release = {"type": "workload.release", "workload": "meanwhile"}
    command = {"type": "fleet.rebalance", "goal": goal, "max_moves": max_moves, **more}
    planning, [preview] = leader.batch(command | {"dry_run": True})
    seconds, [ack, *_] = leader.batch(command | {"if_plan": preview["plan"]}, small, release)
    assert ack["outcome"] == "applied", ack
    batches = [seconds]
    while leader.cell.state.route:
        seconds, answers = leader.batch(small, release)
        assert "placed" in [each["outcome"] for each in answers]
        batches.append(seconds)
    progress = leader.cell.state.progress
    print(
        f"{goal:12} up to {max_moves:6,}: {progress.moved:5,} moved, {progress.dropped} dropped,"
        f" {len(ack['emptied'])} emptied; plan in {planning:.2f} s, done in {sum(batches):.2f} s;"
        f" longest wait {max(batches):.2f} s, later {max(batches[1:], default=0):.2f} s",
        flush=True,
    )
    return sum(batches)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--max-moves", type=int, nargs="+", default=[1000, 10_000])
    leader, waiting = Leader(), {"type": "workload.place", "needs": {"cpu": 60}, "wait_s": 600}
    sizes = parser.parse_args().max_moves
    leader.batch(*events())
    while leader.cell.assess(lambda: False):
        pass
    fleet = leader.cell.state.fleet
    assert (len(fleet), fleet.replicas) == (NODES, REPLICAS)
    taken = [
        measure(leader, goal, most) for goal in ("mend", "level", "consolidate") for most in sizes
    ]
    whole = int((fleet.cpu.room[fleet.all] >= 60_000).sum())
    _, [answer] = leader.batch(waiting | {"workload": "big", "replicas": whole + 8})
    assert answer["outcome"] == "waiting"
    taken.append(measure(leader, "fit", sizes[0], workload="big"))
    leader.cell.settle(lambda: False)
    assert "big" in leader.cell.state.workloads
    return max(taken) > BAR_S


if __name__ == "__main__":
    sys.exit(main())
