"""Reading events and specs that a cell has stored.

They were valid when they were sent. No limit or rule is applied again, as one that has since become
stricter would leave the cell unable to load.
"""

from collections.abc import Callable
from dataclasses import MISSING, Field, fields, is_dataclass
from functools import cache, lru_cache
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints

import orjson

from placerd.model.decode import PARTS, wire_fields
from placerd.model.events.base import Event
from placerd.model.spec import Spec
from placerd.model.template import SHARED_BYTES
from placerd.model.values import Json, Stored, encoded, held_needs

E = TypeVar("E", bound=Event)
_Load = Callable[[Any], Any]


def load_event(model: type[E], given: Json) -> E:
    own = wire_fields(model)
    values = {name: value for name, value in given.items() if name in own}
    beside = {name: value for name, value in given.items() if name not in own and name != "type"}
    values |= {each.name: beside for each in fields(model) if each.name in PARTS}
    event: E = _load(model, values)
    event.body = encoded(given, sort_keys=True)
    return event


def load_spec(given: Json) -> Spec:
    text = encoded(given, sort_keys=True)
    return _spec(text) if len(text) > SHARED_BYTES else _shared_spec(text)


def _spec(text: bytes) -> Spec:
    given = orjson.loads(text)
    if "needs" in given:
        needs = held_needs(given.pop("needs"))
        return load_spec(given).with_needs(needs, text)
    spec: Spec = _load(Spec, given)
    object.__setattr__(spec, "text", text)
    return spec


_shared_spec = lru_cache(maxsize=1024)(_spec)


def load_fields(model: type, given: Json) -> list[Any]:
    """The value of each of the model's fields, in order."""
    loaders = _loaders(model)
    return [load(given[f.name]) if f.name in given else default_of(f) for f, load in loaders]


def _load(model: Any, given: Json) -> Any:
    loaded = object.__new__(model)
    for (field, _), value in zip(_loaders(model), load_fields(model, given), strict=True):
        object.__setattr__(loaded, field.name, value)
    if derive := getattr(loaded, "derive", None):
        derive()
    return loaded


def default_of(field: Field[Any]) -> Any:
    if field.default_factory is not MISSING:
        return field.default_factory()
    if field.default is MISSING:
        raise KeyError(field.name)
    return field.default


@cache
def _loaders(model: type) -> list[tuple[Field[Any], _Load]]:
    hints = get_type_hints(model, include_extras=True)
    return [(field, _loader(hints[field.name])) for field in fields(model)]


def _loader(hint: Any) -> _Load:
    origin = get_origin(hint)
    parts = get_args(hint)
    if origin is Annotated:
        inner = _loader(parts[0])
        stored = next((mark for mark in parts[1:] if isinstance(mark, Stored)), None)
        if stored is None:
            return inner
        return (lambda value: inner(stored.load(value))) if stored.is_first_step else stored.load
    if origin in (Union, UnionType):  # with None, which is never stored
        return _loader(parts[0])
    if origin in (tuple, frozenset):
        item = _loader(parts[0])
        return lambda values: origin(map(item, values))
    if origin is dict:
        item = _loader(parts[1])
        return lambda values: {key: item(value) for key, value in values.items()}
    if hint is Spec:
        return load_spec
    if isinstance(hint, type) and is_dataclass(hint):
        return lambda value: _load(hint, value)
    return float if hint is float else lambda value: value
