"""What every local server shares: a folder, a port and a life cycle."""

import os
import random
import signal
import socket
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

from placerd.local.errors import LocalError
from placerd.local.process import Child, Command, last_lines

HOST = "127.0.0.1"

# Below the range for outgoing connections, so no client takes a stopped server's port.
_PORTS = range(15_000, 32_000)
_START_TIMEOUT_S = 180
_handed_out: set[int] = set()


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def free_port(*preferred: int) -> int:
    """A loopback port that is unused and that this process has not been given before."""
    for port in (*preferred, *random.SystemRandom().choices(_PORTS, k=1000)):
        if port not in _handed_out and is_free(port):
            _handed_out.add(port)
            return port
    raise LocalError(f"no port from {_PORTS.start} to {_PORTS.stop} is free on {HOST}")


class Server(ABC):
    """A server that can be stopped or killed and started again on the same port and data."""

    name: str
    ready_line: bytes

    def __init__(self, folder: Path, port: int | None = None) -> None:
        self.folder = folder.absolute()
        self.port = port or free_port()
        self.log = self.folder / "server.log"
        self._child: Child | None = None
        self._log_start = 0

    @abstractmethod
    def prepare(self) -> Command:
        """Install and write what the server needs, and return the command that runs it."""

    @property
    def pid(self) -> int:
        if self._child is None:
            raise LocalError(f"{self.name} is not running")
        return self._child.process.pid

    def start(self) -> Self:
        """Start the server and wait until it serves."""
        self.launch()
        self.wait_until_ready()
        return self

    def launch(self) -> None:
        if self._child is not None:
            raise LocalError(f"{self.name} is already running")
        if not is_free(self.port):
            raise LocalError(f"{self.name} cannot listen on {HOST}:{self.port}: the port is taken")
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log.touch()
        command = self.prepare()
        self._log_start = self.log.stat().st_size
        self._child = Child(command, self.log)

    def wait_until_ready(self) -> None:
        # The log, unlike a probe, tells the same whatever TLS or passwords guard the port.
        deadline = time.monotonic() + _START_TIMEOUT_S
        try:
            while self.ready_line not in self.log.read_bytes()[self._log_start :]:
                self.check()
                if time.monotonic() > deadline:
                    raise self.failure(f"was not ready after {_START_TIMEOUT_S} s")
                time.sleep(0.02)
        except BaseException:
            self.kill()
            raise

    def check(self) -> None:
        """Raise unless the server is still running."""
        if self._child is None:
            raise LocalError(f"{self.name} is not running")
        if (status := self._child.process.poll()) is not None:
            raise self.failure(f"exited with status {status}")

    def failure(self, what: str) -> LocalError:
        return LocalError(f"{self.name} {what}. Its log ends:\n{last_lines(self.log)}")

    def stop(self) -> None:
        """Shut down cleanly."""
        if self._child is not None:
            self._child.stop()
            self._child = None

    def kill(self) -> None:
        """End at once, as a crash would."""
        if self._child is not None:
            self._child.kill()
            self._child = None

    def freeze(self) -> None:
        """Fall silent with every socket open, as a stalled machine would."""
        os.kill(self.pid, signal.SIGSTOP)

    def thaw(self) -> None:
        os.kill(self.pid, signal.SIGCONT)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()
