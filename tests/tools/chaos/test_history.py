"""The file that a run leaves, and the command that checks it again."""

import json
import subprocess
import sys
from collections import Counter

import pytest

from tests import CHECKOUT
from tests.tools.chaos.history import History
from tests.tools.chaos.test_checker import NODES, ask, placed


def check_file(path):
    command = [sys.executable, "-m", "tests.tools.chaos", "--check", path]
    return subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, timeout=60)


@pytest.fixture
def history():
    answer = json.dumps(placed("x", "a", seq=1)).encode()
    return History(
        NODES,
        healthy={"a"},
        dead=set(),
        events={"x": ask("x")},
        accepted=Counter(x=1),
        published=[("decisions", b"x", answer)],
        finals=[{"as_of": 1, "workloads": [placed("x", "a")]}],
        faults=[{"fault": "redis_emptied", "seq": 0}],
    )


def test_a_history_is_read_back_as_it_was(history, tmp_path):
    history.published += [("dead-letters", None, '{ "é": 1 }\n'.encode()), ("risks", b"\xff", b"")]
    history.destroyed["x"] += 1
    history.observed.append(["needed_a_person", "redis_emptied: lost_state"])
    history.save(tmp_path / "file")
    assert History.load(tmp_path / "file") == history


def test_a_file_passes_unless_its_run_failed(history, tmp_path):
    history.save(tmp_path / "sound")
    checked = check_file(tmp_path / "sound")
    assert checked.returncode == 0
    assert checked.stdout.endswith("1 faults, 1 requests: 0 violations\n")

    history.published.clear()
    history.observed.append(["needed_a_person", "redis_emptied: lost_state"])
    history.save(tmp_path / "failed")
    checked = check_file(tmp_path / "failed")
    assert checked.returncode == 1
    assert "VIOLATION output_lost" in checked.stdout
    assert "VIOLATION needed_a_person" in checked.stdout


def test_a_file_that_is_no_history_does_not_pass(tmp_path):
    (tmp_path / "empty").touch()
    checked = check_file(tmp_path / "empty")
    assert checked.returncode == 2
    assert "cannot read a history" in checked.stderr
