"""Warnings of what is valid as it was typed, but is hardly what was meant."""

import re
from collections.abc import Iterator
from contextlib import suppress

from placerd.cli.screen import Json, Screen
from placerd.model.decode import parse
from placerd.model.errors import Invalid

_BARE_NUMBER = re.compile(r"[0-9]{1,7}(\.[0-9]*)?")
_IN_BYTES = ("memory", "disk")
_FEWEST_BYTES = 1 << 20
_MOST_WARNINGS = 20


def bare_sizes(event: Json) -> Iterator[str]:
    """One for each memory or disk that has no unit, and is too small to be meant in bytes."""
    sizes = {"disk_free": event["disk_free"]} if "disk_free" in event else {}
    fields = "needs", "gpu", "capacity", "limit", "guarantee"
    holders = {field: event.get(field) for field in fields}
    for number, card in enumerate(cards if isinstance(cards := event.get("gpus"), list) else ()):
        holders[f"gpus.{number}"] = card
    for number, role in enumerate(roles if isinstance(roles := event.get("roles"), list) else ()):
        for field in ("needs", "gpu"):
            holders[f"roles.{number}.{field}"] = isinstance(role, dict) and role.get(field)
    for field, amounts in holders.items():
        if isinstance(amounts, dict):
            named = ((key, size) for key, size in amounts.items() if key.lower() in _IN_BYTES)
            sizes |= {f"{field}.{key}": size for key, size in named}
    for field, size in sizes.items():
        text = str(size).strip() if isinstance(size, str | int | float) else ""
        if _BARE_NUMBER.fullmatch(text) and 0 < float(text) < _FEWEST_BYTES:
            yield f"{field}: {text} is in bytes; did you mean '{text}Mi' or '{text}Gi'?"


class Slips:
    """Warns of those in files, up to a screenful."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._count = 0

    def look_at(self, name: str, line: int, value: bytes) -> None:
        with suppress(Invalid):  # whoever decodes the event reports that
            for slip in bare_sizes(parse(value)):
                self._count += 1
                if self._count <= _MOST_WARNINGS:
                    self._screen.warn(f"{name}:{line}: {slip}")

    def sum_up(self) -> None:
        if (more := self._count - _MOST_WARNINGS) > 0:
            self._screen.warn(f"and {more:,} more sizes like these")
