import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
import warnings

import pytest

from placerd.service.snapshots import Snapshot, SnapshotFailed


async def test_the_child_sees_the_state_at_the_fork_and_cannot_change_it():
    state = ["x" * 1_000_000]
    snapshot = Snapshot(state.pop)
    state.append("later")
    assert await snapshot.result(60) == b'"' + b"x" * 1_000_000 + b'"'
    assert len(state) == 2


@pytest.mark.parametrize(
    ("work", "timeout_s", "message"),
    [
        (lambda: 1 / 0, 60, "ZeroDivisionError"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), 60, "was killed"),
        (lambda: time.sleep(600), 0.05, "more than 0.05 s"),
    ],
)
async def test_a_child_that_fails_is_reported_and_reaped(work, timeout_s, message):
    snapshot = Snapshot(work)
    with pytest.raises(SnapshotFailed, match=message):
        await snapshot.result(timeout_s)
    with pytest.raises(ProcessLookupError):
        os.kill(snapshot.pid, 0)


async def test_the_child_keeps_none_of_the_parents_sockets():
    with socket.socket() as inherited, pytest.raises(SnapshotFailed, match="Bad file descriptor"):
        await Snapshot(lambda: os.fstat(inherited.fileno()).st_size).result(60)


def test_the_child_dies_with_its_parent():
    program = (
        "import time; from placerd.service.snapshots import Snapshot\n"
        "kept = Snapshot(lambda: (print(flush=True), time.sleep(90))); time.sleep(90)"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"\n"
        parent.kill()
        # The pipe ends only when the child, which shares it, has gone too.
        assert select.select([parent.stdout], [], [], 60)[0]


async def test_forking_beside_a_thread_draws_no_warning_and_hides_no_later_one():
    done = threading.Event()
    threading.Thread(target=done.wait, daemon=True).start()
    with warnings.catch_warnings(record=True, action="always") as seen:
        snapshot = Snapshot(int)
        warnings.warn("another is multi-threaded", DeprecationWarning, stacklevel=1)
    done.set()
    assert await snapshot.result(60) == b"0"
    assert [str(each.message) for each in seen] == ["another is multi-threaded"]


FORKS_WHILE_A_THREAD_LOGS = """
import asyncio, logging, sys, threading
from placerd.service.snapshots import Snapshot
from placerd.service.telemetry.logs import configure_logging

configure_logging()
threading.Thread(target=logging.error, args=["x" * 4_000_000]).start()
sys.stdin.readline()
snapshot = Snapshot(lambda: logging.error("from the child"))
print(flush=True)
asyncio.run(snapshot.result(30))
"""


def test_the_child_can_log_though_another_thread_was_logging_at_the_fork():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    command = [sys.executable, "-c", FORKS_WHILE_A_THREAD_LOGS]
    with subprocess.Popen(command, env=buffered, bufsize=0, **pipes) as parent:
        assert parent.stderr.read(1) == b"{"  # the thread is in a write that no pipe can hold
        parent.stdin.write(b"\n")
        assert parent.stdout.readline() == b"\n"
        logged = parent.stderr.read().replace(b"x", b"")
    assert (parent.returncode, b"from the child" in logged) == (0, True), logged
