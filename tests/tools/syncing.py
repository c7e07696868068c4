"""Times `placerd sync` of unchanged workloads against reading their files."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from placerd.local import local_servers
from tests.support import LiveCell
from tests.support.command import PLACERD

WORKLOADS = 1000
ROUNDS = 7
TOKEN = "for-this-benchmark"
FILE = """\
type: workload.place
workload: service-{number}
replicas: 2
needs: {{cpu: 10m, memory: 1Mi}}
labels: {{team: team-{team}}}
spread: [{{topology: zone}}]
data: {{image: "registry.example/service-{number}:1.4.2", port: 8080}}
"""
READ = """\
import sys
from placerd.cli.operate.syncing.reading import described
from placerd.cli.screen import Screen
described(sys.argv[1:], Screen())
"""


def seconds(command, environment):
    started = time.perf_counter()
    subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def write(folder, count):
    folder.mkdir()
    for number in range(count):
        (folder / f"{number}.yaml").write_text(FILE.format(number=number, team=number % 20))
    return folder


def measure(cell, folder):
    cell.start_with_two_zones(token=TOKEN)
    [daemon] = cell.daemons
    where = {"KAFKA": cell.servers.kafka, "HTTP": daemon.address, "CELL": cell.name, "TOKEN": TOKEN}
    environment = os.environ | {f"PLACERD_{name}": value for name, value in where.items()}
    many, one = write(folder / "many", WORKLOADS), write(folder / "one", 1)
    commands = {
        "sync": [*PLACERD, "sync", many],
        "sync of one": [*PLACERD, "sync", one],
        "read": [sys.executable, "-c", READ, many],
        "read of one": [sys.executable, "-c", READ, one],
    }
    print(f"first sync: {seconds(commands['sync'], environment):.2f} s")

    before = cell.records_sent()
    rounds = [
        {name: seconds(c, environment) for name, c in commands.items()} for _ in range(ROUNDS)
    ]
    times = {name: statistics.median(each[name] for each in rounds) for name in commands}
    for name, median in times.items():
        print(f"{name}: {median:.2f} s")
    print(f"sync / read: {times['sync'] / times['read']:.2f}")
    sync_s, read_s = (times[name] - times[f"{name} of one"] for name in ("sync", "read"))
    print(f"the same, less the time for one: {sync_s / read_s:.2f}")
    print(f"records sent: {cell.records_sent() - before}, after {before}")


if __name__ == "__main__":
    with (
        local_servers() as servers,
        tempfile.TemporaryDirectory() as scratch,
        LiveCell(servers, Path(scratch)) as cell,
    ):
        measure(cell, Path(scratch))
