"""The tokens that a daemon knows, and what each stands for."""

import hashlib
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

import structlog
from pydantic import TypeAdapter, ValidationError

from placerd.client.settings import checked_token
from placerd.files.documents import Repeating, documents
from placerd.files.errors import BadFile
from placerd.files.text import decoded
from placerd.model.errors import Invalid
from placerd.model.patterns import Matcher, glob_matcher
from placerd.model.values import Labels, is_name
from placerd.service.settings import SettingsError

Role = Literal["read", "node", "write", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
FILE_BYTES = 4 << 20
_REQUIRED: dict[Role, set[str]] = {"node": {"pattern"}, "write": {"owner"}}
_OPTIONAL: dict[Role, set[str]] = {"write": {"labels"}}
_COARSEST_FILE_TIME_NS = 2_000_000_000
_LABELS = TypeAdapter[dict[str, str]](Labels)

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Grant:
    name: str | None  # None for a caller with no token
    role: Role
    nodes: Matcher | None = None
    owner: str | None = None
    labels: dict[str, str] = field(default_factory=dict)

    def sees_data_of(self, owner: str | None) -> bool:
        return self.role == "admin" or (self.role == "write" and owner == self.owner)


class Tokens:
    """Raises SettingsError if the file cannot be used. Later, its last good content stays."""

    def __init__(self, token: str | None, file: Path | None = None) -> None:
        self.are_set = bool(token or file)
        self._own = {_digest(token): Grant("admin", "admin")} if token else {}
        self._listed: dict[bytes, Grant] = {}
        self._file = file
        self._stamp: object = None
        self._content: bytes | None = None
        self._problem: str | None = None
        if file:
            self._read(file)

    def find(self, token: str) -> Grant | None:
        """By digest, so that the time of a look-up tells nothing of any token."""
        self.problem()
        digest = _digest(token)
        return self._own.get(digest) or self._listed.get(digest)

    def problem(self) -> str | None:
        """Read the file if it has changed. Why it is not in force, if so."""
        if self._file:
            try:
                self._read(self._file)
            except SettingsError as error:
                if str(error) != self._problem:
                    log.error("keeping the tokens that were last read", cause=str(error))
                self._problem = str(error)
        return self._problem

    def _read(self, file: Path) -> None:
        try:
            found = file.stat()
            stamp = found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
            if stamp == self._stamp:
                return
            with file.open("rb") as opened:
                content = opened.read(FILE_BYTES + 1)
        except OSError as error:
            self._stamp = self._content = None
            raise SettingsError(f"cannot read tokens_file {file}: {error.strerror}") from None
        # A second write within one tick of the file's clock would leave the same stamp.
        is_settled = abs(time.time_ns() - found.st_ctime_ns) > _COARSEST_FILE_TIME_NS
        self._stamp = stamp if is_settled else None
        if content != self._content:
            self._content = content
            try:
                self._listed, self._problem = read_tokens(content), None
            except SettingsError as error:
                raise SettingsError(f"tokens_file {file}: {error}") from None
            log.info("read the tokens", count=len(self._listed))


def read_tokens(content: bytes) -> dict[bytes, Grant]:
    """Its errors quote nothing of the file, since any part may be a misplaced token."""
    if len(content) > FILE_BYTES:
        raise SettingsError("is over the limit of 4 MiB")
    try:
        found = [value for _, value in documents(decoded(content))]
    except BadFile as error:
        raise SettingsError(f"line {error.line}: {error.without_quotes}") from None
    if not found:
        raise SettingsError("is empty; write [] for no tokens")
    entries = [each for value in found for each in (value if isinstance(value, list) else [value])]
    grants: dict[bytes, Grant] = {}
    for number, entry in enumerate(entries, 1):
        try:
            token, grant = _entry(entry)
            if grants.setdefault(_digest(token), grant) is not grant:
                raise SettingsError("has the same token as an earlier one")
        except (SettingsError, Invalid) as error:
            raise SettingsError(f"entry {number}: {error}") from None
    return grants


def _entry(given: Any) -> tuple[str, Grant]:
    if not isinstance(given, dict):
        raise SettingsError("expected a mapping with a name, a role and a token")
    keys = Counter(key.strip().lower() for key in given)
    if isinstance(given, Repeating) or len(keys) < len(given):
        raise SettingsError("gives a field twice")
    entry = {key.strip().lower(): value for key, value in given.items() if value is not None}
    role = next((each for each in ROLES if each == _text(entry.get("role")).lower()), None)
    if role is None:
        raise SettingsError(f"role: must be one of {', '.join(ROLES)}")
    required = {"name", "role", "token", *_REQUIRED.get(role, ())}
    allowed = required | _OPTIONAL.get(role, set())
    if entry.keys() - allowed:
        raise SettingsError(f"with the role {role}, the fields are {', '.join(sorted(allowed))}")
    texts = {name: _text(entry.get(name)) for name in sorted(required)}
    for name, text in texts.items():
        if not text:
            raise SettingsError(f"{name}: is required, as text")
        if name in ("name", "owner") and not is_name(text):
            raise SettingsError(f"{name}: is too long, or not printable")
    try:
        labels = _LABELS.validate_python(entry.get("labels", {}))
    except ValidationError:
        raise SettingsError("labels: must map names to texts, as a workload's do") from None
    nodes = glob_matcher(texts["pattern"]) if role == "node" else None
    grant = Grant(texts["name"], role, nodes, texts.get("owner"), labels)
    return checked_token(texts["token"], "token"), grant


def _text(value: object) -> str:
    return str(value).strip() if type(value) in (str, int, float) else ""


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
