"""Where an agent keeps its replicas' files, so that the next agent finds them."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

from placerd.agent import supervisor


class StateError(ValueError):
    pass


def folder_name(*names: object) -> str:
    """A name from a request is never a path."""
    return hashlib.sha256("\n".join(map(str, names)).encode()).hexdigest()[:32]


@contextmanager
def node_folder(state_dir: Path | None, cell: str, node: str) -> Iterator[Path]:
    """For one agent at a time, and one user, since it holds the workloads' data."""
    base = state_dir or platformdirs.user_state_path("placerd")
    folder = base.absolute() / folder_name(cell, node)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if (found := folder.stat()).st_uid != os.geteuid() or found.st_mode & 0o077:
            raise StateError(f"--state-dir: {folder} must be this user's alone")
        lock = take_lock(folder)
    except OSError as error:
        raise StateError(f"--state-dir: cannot use {folder}: {error.strerror}") from None
    if lock is None:
        raise StateError(f"another agent already runs the replicas of {node!r}, in {folder}")
    try:
        yield folder
    finally:
        os.close(lock)


def take_lock(folder: Path) -> int | None:
    """The descriptor that holds it, or None if another does."""
    lock = os.open(folder / supervisor.LOCK, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        return None
    return lock


class ReplicaFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self, name: str) -> Any:
        return supervisor.read(str(self.path / name))

    def write(self, name: str, value: object) -> None:
        supervisor.write(str(self.path / name), value)

    def is_in_use(self) -> bool:
        """Whether its supervisor, or that one's guard, lives."""
        try:
            lock = take_lock(self.path)
        except FileNotFoundError:
            return False
        if lock is not None:
            os.close(lock)
        return lock is None

    def pull_trigger(self) -> None:
        """Kill the program without the supervisor's help."""
        with suppress(OSError):
            trigger = os.open(self.path / supervisor.TRIGGER, os.O_WRONLY | os.O_NONBLOCK)
            try:
                os.write(trigger, b"\n")
            finally:
                os.close(trigger)
