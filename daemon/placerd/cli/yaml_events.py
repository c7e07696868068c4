"""YAML documents as JSON events.

PyYAML's own loaders follow YAML 1.1, where `no` is false, `1.10` is 1.1 and `010` is 8, and they
bound neither aliases nor depth. So only its parser is used.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson
import yaml

from placerd.cli.file_errors import BadFile
from placerd.model import limits
from placerd.model.errors import shown

_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})")
_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]{0,30})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_OPAQUE = {"data", "facts", "args"}
_LABEL_MAPS = {"labels", "selector", "only_for"}
_NAMES = {"id", "name", "node", "nodes", "workload", "workloads", "exclude", "pin", "prefer"}
_NAMES |= {"target", "pattern", "regex", "profile", "key", "values", "topology"}
_TEXT_TAG = "tag:yaml.org,2002:str"
_ALIAS_GROWTH = 50


class _Node(NamedTuple):
    content: "str | list[_Node] | dict[str, _Node]"
    line: int
    size: int  # about its length as JSON, with aliases written out
    is_plain: bool = False


def yaml_events(text: str) -> Iterator[tuple[int, bytes]]:
    """Each document, or each item of one that is a list, with its line. Raises BadFile."""
    room = limits.EVENT_BYTES + _ALIAS_GROWTH * len(text)
    try:
        for root in _Composer(text).documents():
            for node in root.content if isinstance(root.content, list) else [root]:
                room -= node.size
                if node.size > limits.EVENT_BYTES:
                    raise BadFile(node.line, "with any aliases written out, it is over 1 MiB")
                if room < 0:
                    raise BadFile(node.line, f"aliases grow the file over {_ALIAS_GROWTH} times")
                if (event := _value(node, "event", 0)) is not None:
                    yield node.line, orjson.dumps(event)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadFile(line, f"not YAML: {error.problem} {error.context or ''}".strip()) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise BadFile(line, f"not YAML: {error.reason}; save the file as UTF-8") from None


class _Composer:
    def __init__(self, text: str) -> None:
        self._tokens: Iterator[Any] = yaml.parse(text, yaml.CBaseLoader)
        self._anchors: dict[str, _Node] = {}

    def documents(self) -> Iterator[_Node]:
        for token in self._tokens:
            if isinstance(token, yaml.DocumentStartEvent):
                yield self._node(next(self._tokens), 0)

    def _node(self, token: Any, depth: int) -> _Node:
        line = token.start_mark.line + 1
        _check_depth(depth, line)
        if isinstance(token, yaml.AliasEvent):
            if token.anchor not in self._anchors:
                raise BadFile(line, f"no anchor {shown(token.anchor)} is complete before this")
            return self._anchors[str(token.anchor)]
        if token.tag not in (None, _TEXT_TAG):
            raise BadFile(line, f"the tag {shown(token.tag)} is not supported")
        if isinstance(token, yaml.ScalarEvent):
            node = _Node(token.value, line, len(token.value) + 3, not (token.style or token.tag))
        else:
            items = list(self._children(depth + 1))
            content = _mapping(items) if isinstance(token, yaml.MappingStartEvent) else items
            node = _Node(content, line, min(2 + sum(item.size for item in items), 1 << 60))
        if token.anchor:
            self._anchors[token.anchor] = node
        return node

    def _children(self, depth: int) -> Iterator[_Node]:
        while not isinstance(token := next(self._tokens), yaml.CollectionEndEvent):
            yield self._node(token, depth)


def _check_depth(depth: int, line: int) -> None:
    if depth > limits.NESTING + 1:
        raise BadFile(line, f"nested deeper than the limit of {limits.NESTING} levels")


def _mapping(items: list[_Node]) -> dict[str, _Node]:
    mapping: dict[str, _Node] = {}
    for key, value in zip(items[::2], items[1::2], strict=True):
        if not isinstance(key.content, str):
            raise BadFile(key.line, "a key must be text")
        if key.content in mapping:
            problem = f"{shown(key.content)} is given twice; is a --- or - missing between events?"
            raise BadFile(key.line, problem)
        mapping[key.content] = value
    return mapping


def _value(node: _Node, place: str, depth: int) -> object:
    """`place` is `event`, `name`, `label` or `opaque`. Names and labels stay as they are typed."""
    _check_depth(depth, node.line)
    if isinstance(node.content, list):
        return [_value(item, place, depth + 1) for item in node.content]
    if isinstance(node.content, dict):
        entries = _merged(node, depth).items()
        return {key: _value(item, _place(key, item, place), depth + 1) for key, item in entries}
    return _scalar(node.content, place) if node.is_plain else node.content


def _place(key: str, item: _Node, outer: str) -> str:
    if outer != "event":
        return "opaque" if outer == "name" else outer  # a rule's nodes have priorities
    if key in _LABEL_MAPS and isinstance(item.content, dict):
        return "label"
    return "opaque" if key in _OPAQUE else "name" if key in _NAMES else "event"


def _merged(node: _Node, depth: int) -> dict[str, _Node]:
    _check_depth(depth, node.line)
    if not isinstance(node.content, dict):
        raise BadFile(node.line, "only a mapping can be merged with <<")
    own = dict(node.content)
    if base := own.pop("<<", None):
        for each in base.content if isinstance(base.content, list) else [base]:
            own = _merged(each, depth + 1) | own
    return own


def _scalar(text: str, place: str) -> object:
    word = text.lower()
    if place == "label" and not text:
        return ""
    if place in ("name", "label"):
        return _WORDS.get(word, text) if word in ("null", "~", "") else text
    if word in _WORDS:
        return _WORDS[word]
    if _WHOLE.fullmatch(text):
        return int(text)
    return float(text) if _NUMBER.fullmatch(text) and not text.isdigit() else text
