"""The objects that some files and folders describe."""

import os
from collections.abc import Iterator

from placerd.cli.operate.errors import BAD_INPUT, Failure
from placerd.cli.operate.files import refuse_mistakes, valid_events
from placerd.cli.operate.syncing.objects import Object, is_job
from placerd.cli.screen import Json, Screen
from placerd.model import objects
from placerd.model.catalogue import EVENTS
from placerd.model.decode import type_in
from placerd.model.errors import Invalid

ENDINGS = (".yaml", ".yml", ".json", ".jsonl")
_ONLY_FOR_APPLY = ("dry_run", "if_generation", "if_plan", "take_over", "sync")
_PUTS = {kind.put.TYPE for kind in objects.KINDS}


def described(paths: list[str], screen: Screen, is_pruning: bool = False) -> list[Object]:
    """In the order in which they must be made. Nothing is passed over, as a prune would take it."""
    seen: set[str] = set()
    names = [name for path in paths for name in _files_at(path, seen)]
    found: dict[str, Object] = {}
    empty = [name for name in names if is_pruning and _is_empty(name)]
    mistakes = [
        f"{name} is empty, so what it held would be pruned; delete it first" for name in empty
    ]
    for entry, _, event in valid_events(names, screen, _check):
        each = Object.made_by(event, entry.place)
        if (first := found.setdefault(each.key, each)) is not each:
            mistakes.append(f"{each.place}: {each.key} is described at {first.place} too")
    refuse_mistakes(mistakes)
    return sorted(found.values(), key=lambda each: objects.KINDS.index(each.kind))


def _is_empty(name: str) -> bool:
    return os.path.isfile(name) and not os.path.getsize(name)


def _check(raw: Json) -> None:
    kind = type_in(raw)
    if kind in EVENTS and kind not in _PUTS:
        raise Invalid(f"{kind} describes no object; send it with `placerd apply`")
    if is_job(raw):
        raise Invalid("makes it a job, which a sync would run again; use `placerd apply`", "run_s")
    for name in _ONLY_FOR_APPLY:
        if raw.get(name) is not None and raw[name] is not False:
            raise Invalid("cannot be synced; send it with `placerd apply`", name)


def _files_at(path: str, seen: set[str]) -> Iterator[str]:
    """Each once, however many links lead to it."""
    if (real := os.path.realpath(path)) in seen:
        return
    seen.add(real)
    if path == "-" or not os.path.isdir(path):
        yield path
        return
    try:
        names = sorted(os.listdir(path))
    except OSError as error:
        raise Failure(BAD_INPUT, f"cannot read {path}: {error.strerror}") from None
    for name in names:
        inner = os.path.join(path, name)
        is_broken_link = not os.path.exists(inner)  # which may have led to a folder
        is_wanted = name.lower().endswith(ENDINGS) or os.path.isdir(inner) or is_broken_link
        if is_wanted and not name.startswith("."):
            yield from _files_at(inner, seen)
