"""The user's cache folder, where everything downloaded is installed once."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

from placerd.local.errors import LocalError


def cache_folder() -> Path:
    chosen = os.environ.get("PLACERD_CACHE")
    return (
        Path(chosen).expanduser().absolute() if chosen else platformdirs.user_cache_path("placerd")
    )


def installed(name: str, install: Callable[[Path], None]) -> Path:
    """The cache's folder `name`, filled by `install` unless an earlier call completed.

    A marker tells complete from interrupted. Renaming a finished folder into place would not
    work, because conda packages embed the path that they were installed to.
    """
    folder = cache_folder() / name
    marker = folder / ".complete"
    if marker.exists():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (folder.parent / f"{name}.lock").open("w") as lock:
            _acquire(lock.fileno(), name)
            if not marker.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                install(folder)
                marker.touch()
    except OSError as error:
        raise LocalError(
            f"cannot install into {folder}: {error}. Set PLACERD_CACHE to a writable folder."
        ) from error
    return folder


@contextmanager
def progress(doing: str) -> Iterator[None]:
    """Show a slow step on standard error, since programs read standard output."""
    console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)
    console.print(f"{doing} (once, into {cache_folder()})", style="dim")
    columns = SpinnerColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        bar.add_task(doing, total=None)
        yield


def _acquire(lock: int, name: str) -> None:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        with progress(f"Waiting for another process to install {name}"):
            fcntl.flock(lock, fcntl.LOCK_EX)
