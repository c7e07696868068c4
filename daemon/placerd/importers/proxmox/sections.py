"""The sections of rules.cfg, groups.cfg and resources.cfg, which share one syntax."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from placerd.importers.common import Source, as_flag, located, refuse_misspelling
from placerd.model.errors import Invalid, nearest, shown
from placerd.model.values import Json

_HEADER = re.compile(r"([\w-]+):\s*(\S+)")
_RESOURCE = re.compile(r"[a-z]+:[0-9]+")
_NODE = re.compile(r"([\w.-]+)(?::([0-9]{1,9}))?")
_OF_RULES = ("resources", "affinity", "disable", "comment")

GUESTS = ("vm", "ct")
PROPERTIES = {
    "node-affinity": (*_OF_RULES, "nodes", "strict"),
    "resource-affinity": _OF_RULES,
    "group": ("nodes", "restricted", "nofailback", "comment"),
    **dict.fromkeys(GUESTS, ("group",)),
}


@dataclass
class Section:
    file: str
    line: int
    kind: str
    name: str
    values: Json = field(default_factory=dict)

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"

    def add(self, key: str, text: str = "") -> None:
        key, known = key.lower(), PROPERTIES[self.kind]
        if key in self.values:
            raise Invalid(f"is given twice in {shown(self.name)}", key)
        if key in known:
            try:
                self.values[key] = _READERS[key](text)
            except Invalid as error:
                raise Invalid(error.problem, key) from None
        elif self.kind in GUESTS:  # each release gives them more, and none says where they run
            refuse_misspelling(key, known)
            self.values[key] = text
        else:
            raise Invalid(
                f"{self.kind} has no {shown(key)}; the nearest is {nearest(key, known)!r}"
            )

    def required(self, key: str) -> Any:
        if not self.values.get(key):
            noun = "group" if self.kind == "group" else "rule"
            raise Invalid(f"{noun} {shown(self.name)} needs `{key}`")
        return self.values[key]


def sections(source: Source) -> list[Section]:
    """A section runs to the next header, so a stray blank line or lost indent drops nothing."""
    found: list[Section] = []
    for number, line in lines(source.text):
        word = line.split()[0].removesuffix(":").lower()
        known = PROPERTIES.get(found[-1].kind, ()) if found else ()
        with located(source.name, number):
            if header := _HEADER.fullmatch(line):
                found.append(Section(source.name, number, _kind(header[1]), header[2]))
            elif not found or (word in PROPERTIES and word not in known):
                raise Invalid(f"expected a header like `node-affinity: NAME`, not {shown(line)}")
            elif known:
                found[-1].add(*line.split(maxsplit=1))
    return found


def lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line and not line.startswith("#"):
            yield number, line


def _kind(word: str) -> str:
    kind = word.lower()
    if kind in PROPERTIES:
        return kind
    if kind in _READERS:
        raise Invalid("takes its value after a space, with no colon", kind)
    refuse_misspelling(word, PROPERTIES)
    return kind


def _items(text: str) -> list[str]:
    return re.findall(r"[^,;\s]+", text)


def _resources(text: str) -> list[str]:
    resources = _items(text.lower())
    for resource in resources:
        if not _RESOURCE.fullmatch(resource):
            raise Invalid(f"expected an id like vm:100 or ct:101, not {shown(resource)}")
    return sorted(set(resources))


def _nodes(text: str) -> dict[str, int]:
    priorities: dict[str, int] = {}
    for item in _items(text):
        if not (node := _NODE.fullmatch(item)):
            raise Invalid(f"expected NODE or NODE:PRIORITY, not {shown(item)}")
        if node[1] in priorities:
            raise Invalid(f"names {shown(node[1])} twice")
        priorities[node[1]] = int(node[2] or 0)
    return priorities


def _affinity(text: str) -> str:
    if text.lower() not in ("positive", "negative"):
        raise Invalid(f"must be positive or negative, not {shown(text)}")
    return text.lower()


def _flag(text: str) -> bool:
    """A property with no value is on."""
    return text != "0" if text in ("", "0", "1") else as_flag(text, "")


_READERS: dict[str, Callable[[str], object]] = {
    "resources": _resources,
    "nodes": _nodes,
    "affinity": _affinity,
    "strict": _flag,
    "disable": _flag,
    "restricted": _flag,
    "nofailback": _flag,
    "group": str,
    "comment": str,
}
