"""The YAML or JSON documents in a file.

An unquoted YAML scalar is a number or a boolean only if writing it back gives the same text.
So `no`, `010`, `1.10` and `2024-01-01` stay text, and `common.as_text` loses nothing.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import yaml

from placerd.importers.sources import ImportFailed, Source
from placerd.model.errors import Invalid, shown

_NESTING = 100
_ALIASED_VALUES = 1_000_000
_TOO_DEEP = f"nested deeper than the limit of {_NESTING} levels"

_BETWEEN_JSON = re.compile(r"(?:\s+|#.*|---)*+")
_JSON_START = re.compile(r'(?:\[\s*)?\{\s*"')
_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}|(-?[0-9]{1,17}\.[0-9]{1,17})")
_WORDS = {"true": True, "false": False} | dict.fromkeys(("", "~", "null", "Null", "NULL"))
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str")
_OTHER_TAGS = [f"tag:yaml.org,2002:{n}" for n in ("map", "seq", "int", "float", "bool", "null")]


def documents(source: Source) -> Iterator[tuple[int, Any]]:
    """Each document that is not empty, with the line on which it starts."""
    is_json = _JSON_START.match(source.text, _next_json(source.text, 0))
    return _json_documents(source) if is_json else _yaml_documents(source)


def _next_json(text: str, position: int) -> int:
    between = _BETWEEN_JSON.match(text, position)
    return between.end() if between else position


def _json_documents(source: Source) -> Iterator[tuple[int, Any]]:
    decoder = json.JSONDecoder(object_pairs_hook=_mapping, parse_constant=str)
    text, line, start, end = source.text, 1, 0, 0
    while (following := _next_json(text, end)) < len(text):
        line, start = line + text.count("\n", start, following), following
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise ImportFailed(source.name, error.lineno, f"not JSON: {error.msg}") from None
        except RecursionError:
            raise ImportFailed(source.name, line, _TOO_DEEP) from None
        except ValueError as error:
            raise ImportFailed(source.name, line, str(error)) from None
        yield line, value


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise Invalid(f"the key {shown(key)} is given twice")
    return mapping


def _yaml_documents(source: Source) -> Iterator[tuple[int, Any]]:
    reader = _YamlReader(source.text)
    try:
        yield from reader.documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        cause = ", ".join(filter(None, (error.context, error.problem)))
        raise ImportFailed(source.name, line, f"not YAML: {cause}") from None
    except yaml.reader.ReaderError as error:
        line = source.text.encode().count(b"\n", 0, error.position) + 1
        raise ImportFailed(source.name, line, f"not YAML: {error.reason}") from None
    except Invalid as error:
        raise ImportFailed(source.name, reader.line, str(error)) from None


class _YamlReader:
    """Builds values from the parser's events. PyYAML's own loaders have no limits, guess at
    scalars, and let the second of two equal keys win."""

    def __init__(self, text: str) -> None:
        self._events = yaml.parse(text, yaml.CSafeLoader)
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = self._aliased_values = 0
        self.line = 1

    def documents(self) -> Iterator[tuple[int, Any]]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                line, value = _line_of(event), self._value(event, 0)
                if value is not None:
                    yield line, value

    def _value(self, event: Any, depth: int) -> Any:
        self.line = _line_of(event)
        if isinstance(event, yaml.AliasEvent):
            return self._aliased(str(event.anchor))
        if depth > _NESTING:
            raise Invalid(_TOO_DEEP)
        if event.tag and event.tag not in (*_TEXT_TAGS, *_OTHER_TAGS):
            raise Invalid(f"the tag {shown(event.tag)} is not supported")
        values_before, self._values = self._values, self._values + 1
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._members()]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - values_before
        return value

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key in self._members():
            self.line = _line_of(key)
            if not isinstance(key, yaml.ScalarEvent):
                raise Invalid("a key must be text")
            if key.value in mapping:
                raise Invalid(f"the key {shown(key.value)} is given twice; is a --- missing?")
            mapping[key.value] = self._value(next(self._events), depth)
        return _merged(mapping) if "<<" in mapping else mapping

    def _aliased(self, anchor: str) -> Any:
        if anchor not in self._anchors:
            raise Invalid(f"no anchor {shown(anchor)} ends before this; quote text starting with *")
        value, size = self._anchors[anchor]
        self._values += size
        self._aliased_values += size
        if self._aliased_values > _ALIASED_VALUES:
            raise Invalid(f"aliases repeat more than the limit of {_ALIASED_VALUES:,} values")
        return value


def _line_of(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if event.tag in _TEXT_TAGS or (event.style and not event.tag):
        return text
    if number := _NUMBER.fullmatch(text):
        value = float(text) if number[1] else int(text)
        return value if str(value) == text else text
    return _WORDS.get(text, text)


def _merged(mapping: dict[str, Any]) -> dict[str, Any]:
    given = mapping.pop("<<")
    bases = given if isinstance(given, list) else [given]
    if not all(isinstance(base, dict) for base in bases):
        raise Invalid("<< takes a mapping, or a list of them")
    return {key: value for base in reversed(bases) for key, value in base.items()} | mapping
