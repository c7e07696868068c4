"""A plan for 5,000 nodes and 50,000 replicas, and the longest that a request waits meanwhile."""

import argparse
import asyncio
import sys
import tempfile
from itertools import groupby
from pathlib import Path
from random import Random
from time import perf_counter

import orjson
import uvloop

from placerd.bench.rig import Rig
from placerd.local import KafkaServer
from placerd_consumers import Record
from tests.tools.rebalancing.fleets import apart

NODES, REPLICAS = 5000, 50_000
BAR_S = 30


def events():
    """Every workload has five replicas, and every fifth keeps them apart. One in ten was placed
    while zone `a` alone had nodes, and the last nodes came after all were placed."""
    random = Random(1)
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
            "id": name,
            "workload": name,
            "replicas": 5,
            "labels": {"app": name},
            "needs": {"cpu": cpu, "memory": f"{cpu * random.choice([1, 2, 4, 8])}Gi"},
            "affinity": [apart(name, required=True)] if number % 5 == 0 else [],
        }


async def load(rig, client):
    await client.set_policy(heartbeat_timeout_s=0)
    await client.remove_node("n0")  # the rig's own
    nodes = 0
    for is_request, group in groupby(events(), lambda event: "id" in event):
        values = [*map(orjson.dumps, group)]
        await rig.send(Record("control" if is_request else "heartbeats", None, v) for v in values)
        await client.cancel_plan()  # answered after the requests
        nodes += 0 if is_request else len(values)
        while len((await client.query({"type": "query.nodes"}))["nodes"]) < nodes:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
    assert nodes == NODES
    workloads = (await client.workloads()).workloads
    assert sum(len(each.placements) for each in workloads) == REPLICAS


async def longest_wait(client, work):
    """Send one request after another until the work is done."""
    task, longest = asyncio.create_task(work), 0
    while not task.done():
        started = perf_counter()
        answer = await client.place("meanwhile", needs={"cpu": 0.1}, dry_run=True)
        longest = max(longest, perf_counter() - started)
        assert answer.outcome == "placed"
        await asyncio.sleep(0.01)
    return longest, task.result()


async def ended(client):
    while (progress := await client.plan_progress()).left:  # noqa: ASYNC110
        await asyncio.sleep(0.05)
    return progress


async def measure(client, goal, max_moves, **more):
    started = perf_counter()
    command = client.rebalance_fleet(goal, max_moves=max_moves, **more)
    planning, ack = await longest_wait(client, command)
    planned = perf_counter() - started
    moving, progress = await longest_wait(client, ended(client))
    taken = perf_counter() - started
    print(
        f"{goal:12} up to {max_moves:6,}: {progress.moved:5,} moved,"
        f" {progress.dropped} dropped, {len(ack.emptied)} emptied;"
        f" plan in {planned:.2f} s, done in {taken:.2f} s;"
        f" longest wait {planning:.2f} s, later {moving:.2f} s",
        flush=True,
    )
    return taken


async def run(kafka, sizes):
    async with Rig.open(kafka, 1) as rig, rig.client() as client:
        rig.is_resting = True
        await load(rig, client)
        goals = "mend", "level", "consolidate"
        taken = [await measure(client, goal, most) for goal in goals for most in sizes]
        big = {"needs": {"cpu": 60}, "changes_only": True}
        fitting = await client.place("big", replicas=NODES, min_replicas=0, dry_run=True, **big)
        replicas = NODES - fitting.missing + 8
        waiting = asyncio.create_task(client.place("big", replicas=replicas, wait_s=600, **big))
        while "big" not in str(await client.queue()):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        taken.append(await measure(client, "fit", sizes[0], workload="big"))
        assert (await waiting).outcome == "placed"
    return max(taken)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--max-moves", type=int, nargs="+", default=[1000, 10_000])
    sizes = parser.parse_args().max_moves
    with tempfile.TemporaryDirectory() as folder, KafkaServer(Path(folder) / "kafka") as kafka:
        return uvloop.run(run(kafka, sizes)) > BAR_S


if __name__ == "__main__":
    sys.exit(main())
