"""The process that holds one replica's program, and its deadline, whatever becomes of the agent.

It is run as a script, on the standard library alone, so that it is small. The agent talks to it
through the files below and never by process id, which may have been reused.
"""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

ASSIGNMENT = "assignment.json"
ORDERS = "orders.json"  # `stop_at` and `kill_at`, which are null for never, and `grace_s`
STARTED = "started.json"  # the time
ENDED = "ended.json"  # `is_clean` and `message`
LOCK = "lock"  # held for as long as anything of the replica may run
TRIGGER = "trigger"  # a pipe: a line in it kills the program and the supervisor

_TICK_S = 0.1
_SET_PARENT_DEATH_SIGNAL, _SET_DUMPABLE, _SET_CHILD_SUBREAPER = 1, 4, 36
# The kernel closes the pipe however the supervisor ends, and this then kills the program's group.
_GUARD = """trap '' HUP INT TERM; read -r group || exit
read -r _; told=$?; kill -s KILL -- "-$group"; [ $told != 0 ] || kill -s KILL $PPID"""


def write(path: str, value: object) -> None:
    """A reader sees the old file or the new one."""
    with open(f"{path}.new", "w", encoding="utf-8") as file:
        json.dump(value, file)
    os.replace(f"{path}.new", path)


def read(path: str) -> Any:
    """None if there is no such file, or a power cut has emptied it."""
    try:
        with open(path, "rb") as file:
            return json.load(file)
    except (FileNotFoundError, ValueError):
        return None


def how_it_ended(status: int) -> str:
    return f"exit status {status}" if status >= 0 else f"killed by signal {-status}"


def hide_from_children() -> None:
    """They have the same user, so could otherwise read its environment and memory in /proc."""
    _prctl(_SET_DUMPABLE, 0)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


class _Supervisor:
    def __init__(self, folder: str, clock: int, lock: int, program: str) -> None:
        self._folder, self._clock = folder, clock
        self._is_signalled, self._has_group = False, True
        self._status: int | None = None
        self._orders = read(self._path(ORDERS))
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._note_signal)
        if self._is_due("stop_at"):
            raise OSError(0, "its deadline has passed")
        _prctl(_SET_CHILD_SUBREAPER, 1)
        trigger = self._start_guard(lock)

        def before_exec() -> None:
            _prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)  # should the guard be killed too
            os.write(trigger, b"%d\n" % os.getpid())

        try:
            with open(self._path(ASSIGNMENT), "rb") as given:
                self._program = subprocess.Popen(
                    [program], stdin=given, process_group=0, preexec_fn=before_exec
                )
        except OSError:
            self._guard.kill()
            raise

    def _start_guard(self, lock: int) -> int:
        os.mkfifo(path := self._path(TRIGGER))
        reading = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        writing = os.open(path, os.O_WRONLY)
        os.set_blocking(reading, True)
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD],
            stdin=reading,
            stdout=lock,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        os.close(reading)
        return writing

    def run(self) -> tuple[bool, str]:
        """Whether the program ended well by itself, and how it ended."""
        with suppress(OSError):
            write(self._path(STARTED), self._now())
        while self._reap() is None and not (self._is_signalled or self._is_due("stop_at")):
            self._tick()
        own_status = self._status
        if not self._is_due("kill_at"):
            self._signal(signal.SIGTERM)
        patience_ends = self._now() + self._orders["grace_s"]
        while self._signal(0) and self._now() < patience_ends and not self._is_due("kill_at"):
            self._tick(_TICK_S / 5)
        self._kill_all()
        if own_status is None:
            return False, "stopped by its supervisor"
        return own_status == 0, how_it_ended(own_status)

    def _kill_all(self) -> None:
        """The guard goes last, and with it those that left the group and so were handed to us."""
        while self._signal(signal.SIGKILL):
            time.sleep(_TICK_S / 10)
        self._guard.kill()
        while children := _children():
            for child in children:
                with suppress(PermissionError):
                    os.kill(child, signal.SIGKILL)
            os.wait()

    def _signal(self, number: int) -> bool:
        """Whether anything is left of the program's group. Once it is empty, its id is not used."""
        self._reap()
        if self._has_group:
            try:
                os.killpg(self._program.pid, number)
            except ProcessLookupError:
                self._has_group = False
            except PermissionError:
                pass  # it has become another user, and still runs
        return self._has_group

    def _reap(self) -> int | None:
        with suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if child[0] == self._program.pid:
                    self._status = self._program.returncode = os.waitstatus_to_exitcode(child[1])
                elif child[0] == self._guard.pid:  # nothing runs unguarded
                    self._guard.returncode, self._is_signalled = 0, True
        return self._status

    def _tick(self, seconds: float = _TICK_S) -> None:
        lefts = [(self._orders[key] or 0) - self._now() for key in ("stop_at", "kill_at")]
        time.sleep(min([seconds, *(left for left in lefts if left > 0)]))
        with suppress(OSError):
            # Without its files no agent can find it, and one would start it a second time.
            self._orders = read(self._path(ORDERS)) or {"stop_at": 0, "kill_at": 0, "grace_s": 0}

    def _is_due(self, key: str) -> bool:
        return self._orders[key] is not None and self._now() >= self._orders[key]

    def _note_signal(self, *_: object) -> None:
        self._is_signalled = True

    def _now(self) -> float:
        return time.clock_gettime(self._clock)

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)


def _children() -> list[int]:
    try:
        with open(f"/proc/self/task/{os.getpid()}/children") as file:
            return [int(word) for word in file.read().split()]
    except OSError:
        return []


def _main(folder: str, clock: str, lock: str, program: str) -> None:
    try:
        supervisor = _Supervisor(folder, int(clock), int(lock), program)
    except OSError as error:
        is_clean, message = False, f"cannot start: {error.strerror}"
    else:
        is_clean, message = supervisor.run()
    with suppress(OSError):
        write(os.path.join(folder, ENDED), {"is_clean": is_clean, "message": message})


if __name__ == "__main__":
    _main(*sys.argv[1:])
