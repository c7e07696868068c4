"""Measures both sides in turns, so that a machine's drift touches them alike."""

import os
import tempfile
from collections import defaultdict
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path
from statistics import median
from unittest.mock import patch

import psutil
import uvloop

from placerd.bench import shapes
from placerd.bench.rig import Rig
from placerd.local import KafkaServer
from tests.tools.against.sides import WORKING_TREE, Failed

MIXES = (shapes.plain, shapes.spread, shapes.anti)
RATE = "decisions a second"
PROCESSOR = "processor µs a decision"
FILLED_PER_NODE = 2


def compare(revision, nodes, rounds, engine_only):
    sides = (revision, WORKING_TREE)
    samples = defaultdict(lambda: {side: [] for side in sides})
    with tempfile.TemporaryDirectory(prefix="placerd-") as folder:
        if engine_only:
            _engines(sides, nodes, rounds, samples, Path(folder))
        else:
            with KafkaServer(Path(folder)) as kafka:
                uvloop.run(_daemons(sides, nodes, rounds, samples, kafka))
    print(f"{nodes:,} nodes, medians of {rounds} rounds; a ratio is of new to old in one round")
    print(f"{'':32}{revision.name:>12}{WORKING_TREE.name:>14}{'ratio':>8}  range")
    for (figure, mix), of_side in sorted(samples.items(), key=lambda row: row[0][0]):
        old, new = of_side.values()
        # The system counts a daemon's time in ticks, and a very small round may take none.
        ratios = [b / a for a, b in zip(old, new, strict=True) if a] or [float("nan")]
        print(
            f"{mix:8}{figure:24}{median(old):12,.1f}{median(new):14,.1f}{median(ratios):8.3f}"
            f"  {min(ratios):.2f} to {max(ratios):.2f}"
        )


async def _daemons(sides, nodes, rounds, samples, kafka):
    async with AsyncExitStack() as stack:
        rigs = {}
        for side in sides:
            with patch.dict(os.environ, PYTHONPATH=side.python_path):
                rigs[side] = await stack.enter_async_context(Rig.open(kafka, nodes))
            await rigs[side].fill(shapes.plain, FILLED_PER_NODE * nodes)
        for mix in MIXES * rounds:
            for side, rig in rigs.items():
                requests = [job.place() for job in rig.jobs(mix, nodes)]
                before_s = _processor_s(rig)
                rate = await rig.flood(requests)
                spent_s = _processor_s(rig) - before_s
                if rig.audit.outcomes["rejected"]:
                    raise Failed(f"{side.name} rejected requests; take fewer rounds")
                samples[RATE, mix.__name__][side].append(rate)
                samples[PROCESSOR, mix.__name__][side].append(1e6 * spent_s / nodes)


def _processor_s(rig):
    times = psutil.Process(rig.daemon.child.process.pid).cpu_times()
    return times.user + times.system


def _engines(sides, nodes, rounds, samples, folder):
    """Turns are one batch long, as a neighbour's load comes and goes within a second."""
    with ExitStack() as stack:
        probes = {side: stack.enter_context(side.probe()) for side in sides}

        def feed(records):
            spent_s = dict.fromkeys(sides, 0)
            for start in range(0, len(records), 1000):
                batch = records[start : start + 1000]
                topic = batch[0].topic
                (folder / "batch").write_bytes(b"\n".join(record.value for record in batch))
                for side, probe in probes.items():
                    seconds, placed = probe("feed", topic, folder / "batch")
                    if topic == "requests" and placed != len(batch):
                        raise Failed(f"{side.name} rejected requests; take fewer rounds")
                    spent_s[side] += seconds
            return spent_s

        feed([shapes.registration(node) for node in range(nodes)])
        feed([shapes.plain(number).place() for number in range(FILLED_PER_NODE * nodes)])
        for turn, mix in enumerate(MIXES * rounds, FILLED_PER_NODE):
            requests = [mix(turn * nodes + number).place() for number in range(nodes)]
            for side, seconds in feed(requests).items():
                samples[PROCESSOR, mix.__name__][side].append(1e6 * seconds / nodes)
