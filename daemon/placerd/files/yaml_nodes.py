"""YAML documents as trees of text, which each reader then gives its types.

PyYAML's own loaders follow YAML 1.1, where `no` is false, `1.10` is 1.1 and `010` is 8. They say
nothing of a repeated key, and bound neither aliases nor depth. So only its parser is used.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from placerd.files.errors import BadFile, too_deep
from placerd.model import limits

_TEXT_TAGS = ["!", *(f"tag:yaml.org,2002:{n}" for n in ("str", "timestamp", "binary"))]
_OTHER_TAGS = [f"tag:yaml.org,2002:{n}" for n in ("map", "seq", "int", "float", "bool", "null")]
_ALIAS_GROWTH = 50


class Node(NamedTuple):
    content: "str | list[Node] | dict[str, Node]"
    line: int
    size: int  # about its length as JSON, with aliases written out
    height: int = 0
    is_plain: bool = False  # a scalar that may stand for a number, a boolean or null
    replaced: "tuple[tuple[str, int, Node], ...]" = ()  # a repeated key, its line, its old value


def yaml_documents(text: str, deepest: int) -> Iterator[Node]:
    """Raises BadFile."""
    try:
        yield from _Composer(text, deepest).documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = ", ".join(filter(None, (error.context, error.problem)))
        raise BadFile(line, f"not YAML: {cause}{_unseen_cause(text, line)}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise BadFile(line, f"not YAML: {error.reason}; save the file as UTF-8") from None


def _unseen_cause(text: str, line: int) -> str:
    """The parser does not name the two mistakes that an editor does not show."""
    lines = text.split("\n", line)[:line]
    if lines[-1].lstrip(" ").startswith("\t"):
        return "; indent with spaces, not tabs"
    for number, each in reversed([*enumerate(lines, 1)][-2:]):  # it may be noticed a line late
        if "\N{NO-BREAK SPACE}" in each:
            return f"; line {number} has a no-break space, where a plain one may be meant"
    return ""


class _Composer:
    def __init__(self, text: str, deepest: int) -> None:
        self._tokens: Iterator[Any] = yaml.parse(text, yaml.CBaseLoader)
        self._anchors: dict[str, Node] = {}
        self._deepest = deepest
        self._room_for_aliases = limits.EVENT_BYTES + _ALIAS_GROWTH * len(text)

    def documents(self) -> Iterator[Node]:
        for token in self._tokens:
            if isinstance(token, yaml.DocumentStartEvent):
                yield self._node(next(self._tokens), 0)

    def _node(self, token: Any, depth: int) -> Node:
        line = token.start_mark.line + 1
        if isinstance(token, yaml.AliasEvent):
            return self._aliased(str(token.anchor), line, depth)
        self._check_depth(depth, line)
        if token.tag and token.tag not in (*_TEXT_TAGS, *_OTHER_TAGS):
            raise BadFile(
                line, "the tag {} is not supported; quote text starting with !", token.tag
            )
        if isinstance(token, yaml.ScalarEvent):
            is_plain = token.tag in _OTHER_TAGS if token.tag else not token.style
            node = Node(token.value, line, len(token.value) + 3, 0, is_plain)
        else:
            items = list(self._children(depth + 1))
            height = 1 + max((item.height for item in items), default=0)
            node = Node(items, line, 2 + sum(item.size for item in items), height)
            if isinstance(token, yaml.MappingStartEvent):
                node = _mapping(node, items)
        if token.anchor:
            self._anchors[token.anchor] = node
        return node

    def _children(self, depth: int) -> Iterator[Node]:
        while not isinstance(token := next(self._tokens), yaml.CollectionEndEvent):
            yield self._node(token, depth)

    def _aliased(self, anchor: str, line: int, depth: int) -> Node:
        if (node := self._anchors.get(anchor)) is None:
            raise BadFile(line, "no anchor {} ends before this; quote text starting with *", anchor)
        self._check_depth(depth + node.height, line)
        self._room_for_aliases -= node.size
        if self._room_for_aliases < 0:
            raise BadFile(line, f"aliases grow the file over the limit of {_ALIAS_GROWTH} times")
        return node

    def _check_depth(self, depth: int, line: int) -> None:
        if depth > self._deepest + 1:  # a list around the whole does not count
            raise too_deep(line, self._deepest)


def _mapping(node: Node, items: list[Node]) -> Node:
    """The last of two equal keys wins, and its reader decides whether to allow that."""
    mapping: dict[str, Node] = {}
    inherited: dict[str, Node] = {}
    replaced = []
    for key, value in zip(items[::2], items[1::2], strict=True):
        if not isinstance(key.content, str):
            raise BadFile(key.line, "a key must be text; is this a {{ template }} to render first?")
        if key.content == "<<":
            inherited = _merged(value) | inherited
            continue
        if key.content in mapping:
            replaced.append((key.content, key.line, mapping[key.content]))
        mapping[key.content] = value
    return node._replace(content=inherited | mapping, replaced=tuple(replaced))


def _merged(bases: Node) -> dict[str, Node]:
    merged: dict[str, Node] = {}
    for base in reversed(bases.content) if isinstance(bases.content, list) else [bases]:
        if not isinstance(base.content, dict):
            raise BadFile(bases.line, "<< takes a mapping, or a list of them")
        merged |= base.content
    return merged
