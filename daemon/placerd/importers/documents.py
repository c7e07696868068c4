"""The YAML or JSON documents in a file.

An unquoted YAML scalar is a number or a boolean only if writing it back gives the same text.
So `no`, `010`, `1.10` and `2024-01-01` stay text, and `common.as_text` loses nothing.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from placerd.importers.sources import ImportFailed, Source
from placerd.importers.yaml_nodes import BadFile, Node, yaml_documents
from placerd.model.errors import Invalid, shown

_NESTING = 100
_TOO_DEEP = f"nested deeper than the limit of {_NESTING} levels"

_BETWEEN_JSON = re.compile(r"(?:\s+|#.*|---)*+")
_JSON_START = re.compile(r'(?:\[\s*)?\{\s*"')
_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}|(-?[0-9]{1,17}\.[0-9]{1,17})")
_WORDS = {"true": True, "false": False} | dict.fromkeys(("", "~", "null", "Null", "NULL"))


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
    try:
        for root in yaml_documents(source.text, _NESTING):
            if (value := _value(root)) is not None:
                yield root.line, value
    except BadFile as error:
        raise ImportFailed(source.name, error.line, str(error)) from None


def _value(node: Node) -> Any:
    if isinstance(node.content, list):
        return [_value(item) for item in node.content]
    if isinstance(node.content, dict):
        return {key: _value(item) for key, item in node.content.items()}
    return _scalar(node.content) if node.is_plain else node.content


def _scalar(text: str) -> Any:
    if number := _NUMBER.fullmatch(text):
        value = float(text) if number[1] else int(text)
        return value if str(value) == text else text
    return _WORDS.get(text, text)
