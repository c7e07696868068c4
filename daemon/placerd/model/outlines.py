"""Where an event holds text and where whole numbers, as its model's annotations say."""

from dataclasses import dataclass, field, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from placerd.model.catalogue import EVENTS
from placerd.model.events.base import Request
from placerd.model.quantities import as_whole
from placerd.model.values import Sent


@dataclass(frozen=True)
class Outline:
    """A place in an event. With no attribute set, it takes any JSON as it is."""

    is_text: bool = False
    is_whole: bool = False
    fields: dict[str, "Outline"] = field(default_factory=dict)
    values: "Outline | None" = None  # of an object with keys of the sender's choice
    items: "Outline | None" = None

    def at(self, key: str) -> "Outline":
        return self.fields.get(key) or self.values or ANY

    def each(self) -> "Outline":
        return self.items or ANY


ANY = Outline()


def outline_of(kind: str) -> Outline:
    """An event of no known type still has an id, to which it is answered."""
    model: type = EVENTS.get(kind, Request)
    return _of_model(model)


@cache
def _of_model(model: type) -> Outline:
    fields: dict[str, Outline] = {}
    for name, hint in get_type_hints(model, include_extras=True).items():
        fields |= _outline(hint).fields if _is_part(hint) else {name: _outline(hint)}
    return Outline(fields=fields)


def _is_part(hint: Any) -> bool:
    """A part is handed to its event ready made, as its fields stand beside the event's."""
    return get_origin(hint) is Annotated and is_dataclass(get_args(hint)[0])


def _outline(hint: Any) -> Outline:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        marks = (mark.hint for mark in parts if isinstance(mark, Sent))
        return _outline(next(marks, parts[0]))
    if origin in (Union, UnionType):
        choices = [_outline(part) for part in parts if part is not NoneType]
        return next((each for each in choices if each.items), choices[0])
    if origin is dict:  # a list may stand for its keys
        return Outline(values=_outline(parts[1]), items=_outline(parts[0]))
    if origin in (tuple, frozenset):
        if get_origin(parts[0]) is tuple:  # pairs, which are sent as an object
            return Outline(values=_outline(get_args(parts[0])[1]))
        item = _outline(parts[0])
        return Outline(is_text=item.is_text, items=item)  # one item may stand for the list
    if isinstance(hint, type) and is_dataclass(hint):
        return _of_model(hint)
    return Outline(is_text=hint is str, is_whole=hint is int)


def with_plain_wholes(value: Any, outline: Outline) -> Any:
    """A copy in which `2.0` and `"2"` are 2 wherever a whole number belongs."""
    if outline is ANY:
        return value
    if isinstance(value, dict):
        return {key: with_plain_wholes(item, outline.at(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [with_plain_wholes(item, outline.each()) for item in value]
    return as_whole(value) if outline.is_whole else value
