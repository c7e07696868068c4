"""Costs four cells against one, on one Kafka and one Redis Cluster, and sizes a million nodes."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import uvloop

from placerd.local import KafkaServer
from tests.support.redis_cluster import RedisCluster
from tests.tools.cells.adding import MOST_RATIO, MOST_WAIT_S, add_up
from tests.tools.cells.meter import Meter
from tests.tools.cells.sizes import SMALL, Size
from tests.tools.cells.tables import EVERYTHING, report
from tests.tools.cells.units import measure

_PRIMARIES = 3


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.tools.cells", description=__doc__)
    parser.add_argument("--small", action="store_true", help="try the tool; the figures are noise")
    size = SMALL if parser.parse_args().small else Size()
    started = perf_counter()

    def say(text: str) -> None:
        print(f"{perf_counter() - started:4.0f} s  {text}", file=sys.stderr, flush=True)

    say("starting Kafka")
    with TemporaryDirectory(prefix="placerd-") as name, KafkaServer(Path(name, "kafka")) as kafka:
        # The units come first, to warm the broker. Each part has a new Cluster, whose log
        # rewrites would otherwise carry the large cell.
        with RedisCluster(Path(name, "units"), _PRIMARIES) as cluster:
            units = uvloop.run(measure(Meter(kafka, cluster.form()), size, say))
        with RedisCluster(Path(name, "sums"), _PRIMARIES) as cluster:
            sums = uvloop.run(add_up(Meter(kafka, cluster.form()), size, say))
    print(report(sums, units, size), flush=True)
    ratio = sums.ratio(*EVERYTHING)
    say(f"four cells cost {ratio:.2f} times one; the most allowed is {MOST_RATIO}")
    if sums.wait_s > MOST_WAIT_S:
        say("this machine did not keep up with the load, so that ratio means nothing")
        return 1
    return int(ratio > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
