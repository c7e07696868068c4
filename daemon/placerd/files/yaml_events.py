"""YAML documents as JSON events."""

import re
from collections.abc import Iterator

import orjson

from placerd.files.errors import BadFile
from placerd.files.yaml_nodes import Node, yaml_documents
from placerd.model import limits

_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})")
_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]{0,30})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_OPAQUE = {"data", "facts", "args"}
_LABEL_MAPS = {"labels", "selector", "only_for"}
_NAMES = {"id", "name", "node", "nodes", "workload", "workloads", "exclude", "pin", "prefer"}
_NAMES |= {"target", "pattern", "regex", "profile", "key", "values", "topology"}


def yaml_events(text: str) -> Iterator[tuple[int, bytes]]:
    """Each document, or each item of one that is a list, with its line. Raises BadFile."""
    for root in yaml_documents(text, limits.NESTING):
        for node in root.content if isinstance(root.content, list) else [root]:
            if node.size > limits.EVENT_BYTES:
                raise BadFile(node.line, "with any aliases written out, it is over 1 MiB")
            if (event := _value(node, "event")) is not None:
                yield node.line, orjson.dumps(event)


def _value(node: Node, place: str) -> object:
    """`place` is `event`, `name`, `label` or `opaque`. Names and labels stay as they are typed."""
    if isinstance(node.content, list):
        return [_value(item, place) for item in node.content]
    if isinstance(node.content, dict):
        return {key: _value(item, _place(key, item, place)) for key, item in node.content.items()}
    return _scalar(node.content, place) if node.is_plain else node.content


def _place(key: str, item: Node, outer: str) -> str:
    if outer != "event":
        return "opaque" if outer == "name" else outer  # a rule's nodes have priorities
    if key in _LABEL_MAPS and isinstance(item.content, dict):
        return "label"
    return "opaque" if key in _OPAQUE else "name" if key in _NAMES else "event"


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
