"""Runs slow, read-only work in a forked child, whose memory is a snapshot of the cell."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

import orjson

NICENESS = 10


class SnapshotFailed(Exception):
    """The child raised, was killed or ran out of time."""


class Snapshot:
    """Forks at once, so make it between batches, and then always await `result`."""

    def __init__(self, work: Callable[[], Any], is_urgent: bool = False) -> None:
        try:
            self._channel, childs_end = socket.socketpair()
        except OSError as error:
            raise SnapshotFailed(f"cannot open a socket: {error}") from error
        with childs_end, warnings.catch_warnings():
            # Python warns that another thread may hold a lock which the child needs. The engine's
            # is idle between batches, and only it and this one touch the cell and the metrics.
            # The others look up names, reap children and export spans, which the child never does.
            # malloc, logging, OpenBLAS and OpenTelemetry renew their own locks at a fork. That
            # leaves standard error, which the child opens again.
            warnings.filterwarnings("ignore", ".* is multi-threaded", DeprecationWarning)
            try:
                self.pid = os.fork()
            except OSError as error:
                self._channel.close()
                raise SnapshotFailed(f"cannot fork: {error}") from error
            if self.pid == 0:
                _run_child(work, childs_end, 0 if is_urgent else NICENESS)

    async def result(self, timeout_s: float) -> bytes:
        """The work's result as JSON. However this ends, the child is gone."""
        loop = asyncio.get_running_loop()
        self._channel.setblocking(False)
        reply = bytearray()
        try:
            async with asyncio.timeout(timeout_s):
                while chunk := await loop.sock_recv(self._channel, 1 << 20):
                    reply += chunk
        except TimeoutError:
            raise SnapshotFailed(f"it took more than {timeout_s:g} s") from None
        finally:
            self._channel.close()
            os.kill(self.pid, signal.SIGKILL)
            await asyncio.shield(loop.run_in_executor(None, os.waitpid, self.pid, 0))
        if not reply.endswith(b"\n"):
            raise SnapshotFailed("its process was killed, perhaps for want of memory")
        if reply.startswith(b"!"):
            raise SnapshotFailed(reply[1:-1].decode())
        return bytes(memoryview(reply)[:-1])


def _run_child(work: Callable[[], Any], channel: socket.socket, niceness: int) -> NoReturn:
    try:
        _leave_parent(channel)
        os.nice(niceness)
        try:
            reply = orjson.dumps(work())
        except Exception as error:
            reply = f"!{error!a}".encode()
        channel.sendall(reply + b"\n")
    finally:
        os._exit(0)  # the parent's clean-up and its event loop must never run here


def _leave_parent(channel: socket.socket) -> None:
    gc.disable()  # a collection would write to, and so copy, every page
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    os.closerange(3, channel.fileno())
    os.closerange(channel.fileno() + 1, max(map(int, os.listdir("/dev/fd"))) + 1)
    _reopen_standard_error()
    threading.Thread(target=_exit_with_parent, args=(channel,), daemon=True).start()


def _reopen_standard_error() -> None:
    """A thread that was logging at the fork has left the old stream's buffer locked for ever."""
    inherited = sys.stderr
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    for handler in logging.root.handlers:
        if isinstance(handler, logging.StreamHandler) and handler.stream is inherited:
            handler.stream = sys.stderr  # setStream would flush the old one


def _exit_with_parent(channel: socket.socket) -> None:
    try:
        channel.recv(1)  # the parent never writes, so this returns when its end closes
    finally:
        os._exit(1)
