"""YAML documents as JSON events."""

import re
from collections.abc import Iterator

import orjson

from placerd.files.errors import BadFile
from placerd.files.yaml_nodes import Node, yaml_documents
from placerd.model import limits
from placerd.model.errors import given_twice
from placerd.model.outlines import Outline, outline_of

_NULLS = ("null", "~", "")
_FLAGS = {"true": True, "false": False}
_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})")
_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]{0,30})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")


def yaml_events(text: str) -> Iterator[tuple[int, bytes]]:
    """Each document, or each item of one that is a list, with its line. Raises BadFile."""
    for root in yaml_documents(text, limits.NESTING):
        for node in root.content if isinstance(root.content, list) else [root]:
            if node.size > limits.EVENT_BYTES:
                raise BadFile(node.line, "with any aliases written out, it is over 1 MiB")
            if (event := _value(node, outline_of(_type_of(node)))) is not None:
                yield node.line, orjson.dumps(event)


def _type_of(event: Node) -> str:
    kind = event.content.get("type") if isinstance(event.content, dict) else None
    return kind.content if kind and isinstance(kind.content, str) else ""


def _value(node: Node, outline: Outline) -> object:
    if isinstance(node.content, str):
        return _scalar(node.content, outline) if node.is_plain else node.content
    if isinstance(node.content, list):
        return [_value(item, outline.each()) for item in node.content]
    if node.replaced:
        key, line, _ = node.replaced[0]
        raise BadFile(line, f"{given_twice(key)}; is a --- or - missing?")
    are_labels = outline.values is not None and outline.values.is_text  # which may be empty
    return {
        key: "" if are_labels and item.content == "" else _value(item, outline.at(key))
        for key, item in node.content.items()
    }


def _scalar(text: str, outline: Outline) -> object:
    word = text.lower()
    if word in _NULLS:
        return None
    if outline.is_text:
        return text
    if word in _FLAGS:
        return _FLAGS[word]
    if _WHOLE.fullmatch(text):
        return int(text)
    # Where a whole number belongs the decoder judges the text, as 1.000 may mean a thousand.
    is_number = _NUMBER.fullmatch(text) and not (text.isdigit() or outline.is_whole)
    return float(text) if is_number else text
