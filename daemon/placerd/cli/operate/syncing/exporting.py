"""Writes objects as files that read back as the same objects."""

import json
import os
import re
import stat
import sys
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

import orjson
import typer
import yaml

from placerd.cli.operate.errors import BAD_INPUT, Failure
from placerd.cli.operate.syncing.objects import Object
from placerd.cli.screen import Screen
from placerd.files.errors import BadFile
from placerd.files.yaml_events import yaml_events
from placerd.model.values import encoded

_PLAIN_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,99}")
_LIKE_ANOTHER_TYPE = re.compile(r"(?i)true|false|null|[-+.0-9e]+")


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = "'" if _LIKE_ANOTHER_TYPE.fullmatch(data) else None if data.isprintable() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def _as_yaml(found: Object) -> str | None:
    """None for the rare JSON that would read back as something else, such as a key `<<`."""
    is_plain = json.dumps(found.text, ensure_ascii=False).isprintable()
    first = {key: found.text[key] for key in ("type", found.kind.named_by) if key}
    text = yaml.dump(first | found.text, Dumper=_Dumper, sort_keys=False, allow_unicode=is_plain)
    with suppress(BadFile):
        [(_, read)] = yaml_events(text)
        if encoded(orjson.loads(read), sort_keys=True) == encoded(found.text, sort_keys=True):
            return text
    return None


def _as_json(found: Object) -> str:
    return json.dumps(found.text, separators=(",", ":")) + "\n"


def print_all(found: list[Object], screen: Screen) -> None:
    documents = [None] if screen.as_json else [*map(_as_yaml, found)]
    screen.clear_progress()
    if all(documents):
        typer.echo("".join(f"---\n{each}" for each in documents), nl=False)
    else:
        typer.echo("".join(map(_as_json, found)), nl=False)
    if any("data" in each.text for each in found) and _prints_to_a_shared_file():
        screen.warn("That file holds data, and others may read it; --out makes private files.")


def _prints_to_a_shared_file() -> bool:
    with suppress(OSError):
        mode = os.fstat(sys.stdout.fileno()).st_mode
        return stat.S_ISREG(mode) and bool(mode & (stat.S_IRGRP | stat.S_IROTH))
    return False


def write_all(found: list[Object], folder: Path, as_json: bool) -> None:
    """Only their owner may read them, as data often holds secrets."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if any(not each.name.startswith(".") for each in folder.iterdir()):
            raise Failure(BAD_INPUT, f"{folder} is not empty; a sync would read old files with new")
        for each in found:
            text = None if as_json else _as_yaml(each)
            path = folder / f"{_stem(each)}.{'yaml' if text else 'json'}"
            path.parent.mkdir(0o700, exist_ok=True)
            with open(path, "x", encoding="utf-8", opener=_privately) as file:
                file.write(text or _as_json(each))
    except OSError as error:
        raise Failure(BAD_INPUT, f"cannot write {error.filename}: {error.strerror}") from None


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _stem(found: Object) -> str:
    """A name may hold slashes, or differ from another only in letter case."""
    name, folder = found.name, found.kind.listed_in
    if not found.kind.named_by:
        return folder
    if _PLAIN_NAME.fullmatch(name):
        return f"{folder}/{name}"
    readable = re.sub(r"[^a-z0-9-]+", "_", name.lower())[:60]
    return f"{folder}/{readable}+{blake2b(name.encode(), digest_size=6).hexdigest()}"
