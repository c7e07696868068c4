"""The YAML or JSON documents in another system's file.

An unquoted YAML scalar is a number or a boolean only if writing it back gives the same text.
So `no`, `010`, `1.10` and `2024-01-01` stay text, and turning a scalar into text loses nothing.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from placerd.files.errors import refuse_fence
from placerd.files.json_text import JsonText
from placerd.files.yaml_nodes import Node, yaml_documents

_NESTING = 100
_JSON_START = re.compile(r'(?:\[\s*)?\{\s*"')
_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}|(-?[0-9]{1,17}\.[0-9]{1,17})")
_WORDS = {"true": True, "false": False} | dict.fromkeys(("", "~", "null", "Null", "NULL"))


class Repeating(dict[str, Any]):
    """A mapping that gives some keys twice. The last value counts, as for Helm and cephadm."""

    repeated: set[str]
    disputed: set[str]  # those whose values differ


def documents(text: str) -> Iterator[tuple[int, Any]]:
    """Each document that is not empty, with the line on which it starts. Raises BadFile."""
    refuse_fence(1, text)
    decoder = json.JSONDecoder(object_pairs_hook=_mapping, parse_constant=str)
    as_json = JsonText(text, decoder, _NESTING)
    if as_json.starts_with(_JSON_START):
        yield from ((found.line, found.value) for found in as_json.values())
        return
    for root in yaml_documents(text, _NESTING):
        if (value := _value(root)) is not None:
            yield root.line, value


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) == len(pairs):
        return mapping
    repeating = Repeating(mapping)
    repeating.repeated = {k for k, times in Counter(k for k, _ in pairs).items() if times > 1}
    repeating.disputed = {k for k, v in pairs if k in repeating.repeated and v != mapping[k]}
    return repeating


def _value(node: Node) -> Any:
    if isinstance(node.content, list):
        return [_value(item) for item in node.content]
    if isinstance(node.content, dict):
        replaced = [(key, _value(item)) for key, _, item in node.replaced]
        return _mapping(replaced + [(key, _value(item)) for key, item in node.content.items()])
    return _scalar(node.content) if node.is_plain else node.content


def _scalar(text: str) -> Any:
    if number := _NUMBER.fullmatch(text):
        value = float(text) if number[1] else int(text)
        return value if str(value) == text else text
    return _WORDS.get(text, text)
