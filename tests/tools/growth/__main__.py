"""Costs are in plain decisions of the same run. Each measurement is a process under caps."""

import argparse
import gc
import multiprocessing
import resource
import sys
from time import thread_time  # under RLIMIT_CPU, Linux moves process_time only at each tick

import orjson

from placerd.core.replay import Replay
from tests.tools.growth.scenarios import SCENARIOS, nodes, singles

MOST_SECONDS = 180
MOST_BYTES = 3 << 30
MOST_GROWTH = 20  # at ten times the size; 10 is in proportion
MOST_FLAT_GROWTH = 3
NEGLIGIBLE = 300  # plain decisions
PLAIN_DECISIONS = 5000


class Storing(Replay):
    def on_batch(self):
        self.cell.batch()


def seconds_of(before, measured):
    """With follow-ups, risks and the encoding of records. None if an event was invalid."""
    replay = Replay()
    for event in before:
        replay.feed(orjson.dumps(event))
    replay.__class__ = Storing
    lines = [*map(orjson.dumps, measured)]
    gc.freeze()
    started = thread_time()
    for line in lines:
        replay.feed(line)
    return None if replay.dead_letters else thread_time() - started


def _capped(make, size, pipe):
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    pipe.send((seconds_of(*make(size)), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10))


def measure(make, size):
    """Processor seconds and MiB. The seconds are None past a cap."""
    forking = multiprocessing.get_context("fork")
    receiving, sending = forking.Pipe(duplex=False)
    child = forking.Process(target=_capped, args=(make, size, sending))
    child.start()
    child.join()
    return receiving.recv() if receiving.poll() else (None, 0)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.tools.growth", description=__doc__)
    parser.add_argument("names", nargs="*", default=SCENARIOS, metavar="SCENARIO")
    names = parser.parse_args().names
    unit_s = measure(lambda n: (nodes(n), singles(n)), PLAIN_DECISIONS)[0] / PLAIN_DECISIONS
    print(f"A plain decision takes {unit_s * 1e6:.0f} µs.")
    print(f"{'':36}{'size':>7}{'cost':>9}{'at ten times':>14}{'growth':>8}{'MiB':>6}")
    failures = 0
    for name in names:
        make, size, is_flat = SCENARIOS[name]
        (usual_s, _), (large_s, mib) = measure(make, size), measure(make, 10 * size)
        if usual_s is None or large_s is None:
            line, is_over = "   past a cap, or invalid", True
        else:
            growth, cost = large_s / usual_s, large_s / unit_s
            line = f"{usual_s / unit_s:9,.0f}{cost:14,.0f}{growth:8.1f}{mib:6}"
            is_over = cost > NEGLIGIBLE and growth > (MOST_FLAT_GROWTH if is_flat else MOST_GROWTH)
        print(f"{name:36}{size:7,}{line}{'  OVER' * is_over}", flush=True)
        failures += is_over
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
