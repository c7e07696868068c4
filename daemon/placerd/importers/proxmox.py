"""Proxmox VE's HA rules, in rules.cfg. docs/migrating.md has the mapping."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from placerd.importers.common import (
    Skip,
    Source,
    as_flag,
    checked,
    located,
    refuse_misspelling,
)
from placerd.model.errors import Invalid, nearest, shown
from placerd.model.values import Json

_HEADER = re.compile(r"([\w-]+):\s*(\S+)")
_RESOURCE = re.compile(r"[a-z]+:[0-9]+")
_NODE = re.compile(r"([\w.-]+)(?::([0-9]{1,9}))?")
_SHARED_PROPERTIES = ("resources", "affinity", "disable", "comment")
_PROPERTIES = {
    "node-affinity": (*_SHARED_PROPERTIES, "nodes", "strict"),
    "resource-affinity": _SHARED_PROPERTIES,
}


@dataclass
class _Section:
    line: int
    kind: str
    name: str
    values: Json = field(default_factory=dict)

    def add(self, key: str, text: str = "") -> None:
        key, known = key.lower(), _PROPERTIES[self.kind]
        if key not in known:
            raise Invalid(
                f"{self.kind} has no {shown(key)}; the nearest is {nearest(key, known)!r}"
            )
        if key in self.values:
            raise Invalid(f"is given twice in {shown(self.name)}", key)
        try:
            self.values[key] = _READERS[key](text)
        except Invalid as error:
            raise Invalid(error.problem, key) from None

    def required(self, key: str) -> Any:
        if not self.values.get(key):
            raise Invalid(f"rule {shown(self.name)} needs `{key}`")
        return self.values[key]


def convert(sources: Sequence[Source], skip: Skip) -> Iterable[Json]:
    places: dict[str, str] = {}
    for source in sources:
        for section in _sections(source):
            place = f"{source.name}:{section.line}"
            where = f"{place}: {section.kind} {shown(section.name)}"
            if reason := _reason_to_leave_out(section):
                skip(f"{where}: all of it, as {reason}")
                continue
            with located(source.name, section.line):
                if section.name in places:
                    raise Invalid(f"rule {shown(section.name)} is also at {places[section.name]}")
                rule = checked(_rule(section))
            places[section.name] = place
            if section.values.get("comment"):
                skip(f"{where}: its comment")
            yield rule


def _reason_to_leave_out(section: _Section) -> str | None:
    if section.kind not in _PROPERTIES:
        return "only node-affinity and resource-affinity rules are read"
    if section.values.get("disable"):
        return "it is disabled"
    if "disable" in section.values:
        return "Proxmox ignores a rule with any `disable` line, even 0; remove the line to use it"
    if section.kind == "node-affinity" and section.values.get("affinity") == "negative":
        return "a rule cannot name nodes to avoid; use `exclude` in the requests"
    return None


def _rule(section: _Section) -> Json:
    rule = {"type": "rule.put", "name": section.name, "workloads": section.required("resources")}
    if section.kind == "resource-affinity":
        is_positive = section.required("affinity") == "positive"
        return rule | {"kind": "together" if is_positive else "apart"}
    is_strict = section.values.get("strict", False)
    return rule | {"kind": "node", "nodes": section.required("nodes"), "strict": is_strict}


def _sections(source: Source) -> list[_Section]:
    """A section runs to the next header, so a stray blank line or lost indent drops nothing."""
    sections: list[_Section] = []
    for number, line in _lines(source.text):
        with located(source.name, number):
            if header := _HEADER.fullmatch(line):
                sections.append(_Section(number, _kind(header[1]), header[2]))
            elif not sections or line.split()[0].removesuffix(":").lower() in _PROPERTIES:
                raise Invalid(f"expected a header like `node-affinity: NAME`, not {shown(line)}")
            elif sections[-1].kind in _PROPERTIES:
                sections[-1].add(*line.split(maxsplit=1))
    return sections


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line and not line.startswith("#"):
            yield number, line


def _kind(word: str) -> str:
    kind = word.lower()
    if kind in _READERS:
        raise Invalid("takes its value after a space, with no colon", kind)
    if kind not in _PROPERTIES:
        refuse_misspelling(word, _PROPERTIES)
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
    "comment": str,
}
