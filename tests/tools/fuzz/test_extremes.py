import os
import subprocess
import sys

from tests import CHECKOUT
from tests.tools.fuzz.extremes import LIMITS, WORST


def test_every_limit_holds_within_a_cap_on_memory_and_processor_time():
    child = subprocess.run(
        [sys.executable, "-m", "tests.tools.fuzz.extremes"],
        cwd=CHECKOUT,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each thread's buffer counts as memory
        capture_output=True,
        text=True,
    )
    trials = child.stdout.splitlines()
    assert child.returncode == 0, f"in {trials[-1:]}: {child.stderr}"
    assert len(trials) == len(LIMITS) + len(WORST)
