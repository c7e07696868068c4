"""Child processes that cannot outlive this one."""

import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from placerd.local.errors import LocalError

Command = Sequence[str | Path]

# The kernel closes the guard's pipe however this process ends, SIGKILL included, and the guard
# then kills its own process group. PR_SET_PDEATHSIG would be shorter, but it is Linux only,
# misses grandchildren and fires when the starting *thread* ends.
_GUARD = "trap '' HUP INT TERM; read -r _; kill -s KILL 0"
_GRACE_S = 20


class Child:
    """A running program in a process group of its own, with its output appended to `log`."""

    def __init__(self, command: Command, log: Path, env: Mapping[str, str] | None = None) -> None:
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        try:
            with log.open("ab") as output:
                self.process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    env=env,
                    process_group=self._guard.pid,
                )
        except OSError as error:
            self._guard.communicate()
            raise LocalError(f"cannot run {command[0]}: {error.strerror}") from error

    def stop(self) -> None:
        """Ask the program to end, and kill it if it takes too long."""
        self.process.terminate()
        try:
            self.process.wait(_GRACE_S)
        except subprocess.TimeoutExpired:
            pass
        finally:
            self.kill()

    def kill(self) -> None:
        """End the program and all that it started, at once."""
        if self._guard.returncode is None:
            self._guard.communicate()
        self.process.kill()
        self.process.wait()


def run_to_end(command: Command, log: Path, env: Mapping[str, str] | None = None) -> bool:
    """Run a guarded program and say whether it succeeded."""
    child = Child(command, log, env)
    try:
        return child.process.wait() == 0
    finally:
        child.kill()


def interrupt_on_signals() -> None:
    """Make SIGTERM and SIGHUP end the command as Ctrl-C does, so that it cleans up."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` ignores it
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))


def last_lines(log: Path, count: int = 12) -> str:
    return "\n".join(log.read_text(errors="replace").splitlines()[-count:])
