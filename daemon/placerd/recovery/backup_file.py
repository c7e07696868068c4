"""The backup file: one line that names the format, then MessagePack frames in one gzip stream.

docs/recovery.md describes the frames. Every released format must stay readable.
"""

import gzip
import os
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgpack

from placerd.core import Cell
from placerd.core.exchange import STATE_FORMAT, Limits, Output, Records
from placerd.core.records.tables import TABLES
from placerd.placement.plugins import Plugins
from placerd.recovery.errors import RecoveryError
from placerd.store.encoding import StoredPositions, pack_outputs, unpack_outputs

BACKUP_FORMAT = 1
_MAGIC = b"placerd backup "
_FIRST_LINE = re.compile(re.escape(_MAGIC) + rb"(\d{1,9})\n")
_FRAME_BYTES = 1 << 30


class Header(NamedTuple):
    cell: str
    state_format: int
    time_ms: int


class Ending(NamedTuple):
    """What holds once all records have been laid over each other."""

    positions: StoredPositions
    outbox: list[Output]  # committed, and perhaps not published


class BackupWriter:
    def __init__(self, stream: gzip.GzipFile) -> None:
        self._stream = stream

    def records(self, records: Records) -> None:
        self.frame("records", records)

    def end(self, ending: Ending) -> None:
        self.frame("end", {"positions": ending.positions, "outbox": pack_outputs(ending.outbox)})

    def frame(self, kind: str, content: object) -> None:
        self._stream.write(msgpack.packb((kind, content)))


@contextmanager
def writing(path: Path, header: Header) -> Iterator[BackupWriter]:
    """`path` is replaced only when the block has ended well and the file is on disk."""
    if path.exists() and not (path.is_file() and (is_backup(path) or not path.stat().st_size)):
        raise RecoveryError(f"{path} exists and is not a backup, so it was not replaced")
    descriptor, partial = tempfile.mkstemp(".partial", f".{path.name}.", path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(b"%b%d\n" % (_MAGIC, BACKUP_FORMAT))
            with gzip.GzipFile("", "wb", 1, file, mtime=0) as stream:
                writer = BackupWriter(stream)
                writer.frame("header", header._asdict())
                yield writer
            file.flush()
            os.fsync(descriptor)
        os.replace(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


class BackupReader:
    """`ending` is there once `records` has been read to its end."""

    ending: Ending

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        first_line = _FIRST_LINE.fullmatch(file.readline(64))
        if first_line is None:
            raise RecoveryError(f"{path} is not a placerd backup, or its first line is damaged")
        _refuse_newer(path, "backup", int(first_line[1]), BACKUP_FORMAT)
        start = file.tell()
        _verify(path, file)
        file.seek(start)
        self._path = path
        self._frames = msgpack.Unpacker(
            gzip.GzipFile(fileobj=file), strict_map_key=False, max_buffer_size=_FRAME_BYTES
        )
        with self._intact():
            _, header = next(self._frames)
            _refuse_newer(path, "state", header["state_format"], STATE_FORMAT)
            self.header = Header(header["cell"], header["state_format"], header["time_ms"])

    def records(self) -> Iterator[Records]:
        """Later records replace earlier ones, and only all together are consistent."""
        with self._intact():
            kind, content = next(self._frames)
            while kind == "records" and content.keys() <= set(TABLES):
                yield content
                kind, content = next(self._frames)
            self.ending = Ending(
                _positions(content["positions"]), unpack_outputs(content["outbox"])
            )

    @contextmanager
    def _intact(self) -> Iterator[None]:
        try:
            yield
        except (StopIteration, ValueError, LookupError, TypeError, msgpack.UnpackException):
            raise RecoveryError(
                f"{self._path} is cut short or damaged: a part is missing"
            ) from None


def _positions(stored: Any) -> StoredPositions:
    return {topic: {n: tuple(at) for n, at in found.items()} for topic, found in stored.items()}


def _verify(path: Path, file: IO[bytes]) -> None:
    """gzip checks its sum only at the end, and nothing may be used before that."""
    try:
        with gzip.GzipFile(fileobj=file) as stream:
            while stream.read(1 << 20):
                pass
    except EOFError:
        raise RecoveryError(f"{path} is cut short: it has no end mark") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise RecoveryError(f"{path} is damaged: {error}") from None


def _refuse_newer(path: Path, what: str, found: int, known: int) -> None:
    if found > known:
        raise RecoveryError(
            f"{path} is in {what} format {found}, and this placerd reads up to format {known}; "
            "nothing was changed. Upgrade placerd."
        )


@contextmanager
def reading(path: Path) -> Iterator[BackupReader]:
    """Raises RecoveryError, before any record is read, if the file is damaged or too new."""
    with path.open("rb") as file:
        yield BackupReader(path, file)


def is_backup(path: Path) -> bool:
    """Whether it begins as a backup of any format does. A pipe is left unread, and is not one."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def load_backup(path: Path, limits: Limits | None = None, plugins: Plugins | None = None) -> Cell:
    """The cell in a backup, ready for questions. Raises RecoveryError or OSError."""
    with reading(path) as backup:
        cell = Cell(backup.header.cell, limits, plugins)
        for records in backup.records():
            cell.load(records)
    cell.loaded()
    return cell
