"""The benchmark's arithmetic, and that its meter sees forked work."""

import subprocess
import sys

import pytest

from tests.tools.cells.adding import Sums
from tests.tools.cells.meter import Turn, forked_seconds, own_seconds
from tests.tools.cells.sizes import Size
from tests.tools.cells.sizing import sizing
from tests.tools.cells.units import Memory, Units

FORKING = """
import os, time
if os.fork() == 0:
    while time.process_time() < 0.3:
        pass
    print(flush=True)
    input()
    os._exit(0)
os.wait()
print(time.process_time(), flush=True)
input()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the meter needs Linux")
def test_a_forked_child_counts_once_while_it_runs_and_after_it_has_ended():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", FORKING], **pipes) as parent:
        parent.stdout.readline()
        running = forked_seconds(parent.pid)
        parent.stdin.write(b"\n")
        own = float(parent.stdout.readline())
        assert (running, forked_seconds(parent.pid)) == pytest.approx((0.3, 0.3), abs=0.1)
        assert own_seconds(parent.pid) == pytest.approx(own, abs=0.1)
        parent.stdin.write(b"\n")


def test_what_is_used_at_rest_counts_neither_for_an_event_nor_in_the_ratio():
    assert Turn(10, {"kafka": 7}).beyond({"kafka": 0.2}, events=5) == {"kafka": 1}
    assert Sums({"kafka": 10}, {"kafka": 11}, {"kafka": 15}, wait_s=0).ratio("kafka") == 5


def test_the_sizing_multiplies_each_unit_by_its_count():
    units = Units(
        rest={"leader": 0.01},
        bare_gathered={},
        readings_gathered={"leader": 20e-6},
        bare={},
        readings={"leader": 100e-6},
        paced={"leader": 1000e-6},
        backlog={"leader": 100e-6},
        survey_cores=0.01,
        snapshot_share=0.5,
        empty=Memory(1e8, 1e8, 0),
        node=Memory(3000, 2000, 500),
        request_id=Memory(200, 200, 100),
        replica=Memory(1000, 1000, 400),
    )
    fleet = sizing(units, Size(nodes=50_000, replicas=100_000), nodes_of_cell=100_000)
    assert fleet.cells == 10
    assert fleet.load == pytest.approx({"leader": 0.1 + 10 + 2})
    assert fleet.batched == pytest.approx({"leader": 0.1 + 2 + 0.2})
    assert fleet.survey_cores == pytest.approx(1)
    assert (fleet.daemon_bytes, fleet.snapshot_bytes) == (1e9 + 3e9 + 10e9 + 2e9, 8e9)
    assert fleet.redis_bytes == 0.5e9 + 4e9 + 1e9 + 10 * (128 << 20)
