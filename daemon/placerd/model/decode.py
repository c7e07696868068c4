"""From bytes to a checked event, or to the reason that it cannot be used."""

from collections.abc import Callable, Collection
from dataclasses import fields, is_dataclass
from difflib import get_close_matches
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple, TypeVar, get_args, get_type_hints

import orjson
from pydantic import TypeAdapter, ValidationError
from pydantic_core import SchemaValidator

from placerd.model import limits
from placerd.model.catalogue import EVENTS, REPORTS, TYPES_BY_TOPIC
from placerd.model.errors import Invalid, from_validation, nearest, shown
from placerd.model.events.base import Event
from placerd.model.events.commands import Rule
from placerd.model.events.reports import Heartbeat
from placerd.model.events.requests import Place
from placerd.model.outlines import outline_of, with_plain_wholes
from placerd.model.spec import Selection, Spec
from placerd.model.template import SHARED_BYTES
from placerd.model.values import Json, encoded, is_name, read_labels, read_needs

T = TypeVar("T")

PARTS: dict[str, type] = {"spec": Spec, "selection": Selection, "rule": Rule}
"""Fields of an event whose own fields stand beside the event's on the wire."""

_OPAQUE = ("data", "facts", "args")  # the sender's own JSON, in which null is a value
_MOST_SHARED = 4096
_shared_specs: dict[bytes, Spec] = {}  # by text


def parse(value: bytes | None) -> Json:
    """The JSON object in `value`."""
    if not value:
        raise Invalid("the record is empty; expected one JSON object")
    if len(value) > limits.EVENT_BYTES:
        raise Invalid("the event is over the limit of 1 MiB")
    try:
        raw = orjson.loads(value)
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg or "recursion" in error.msg:
            raise _too_deep() from None
        raise Invalid(f"not JSON: {error}") from None
    if not isinstance(raw, dict):
        raise Invalid(f"expected one JSON object, not {shown(raw)}")
    return raw


def decode(raw: Json, value: bytes, topic: str | None = None) -> Event:
    """The event in `raw`, which was parsed from `value`. A `topic` must be one that carries it."""
    kind = raw.get("type")
    is_bare = len(raw) == 2 and kind == Heartbeat.TYPE and topic == "heartbeats"
    if is_bare and is_name(raw.get("node")):
        return Heartbeat(node=raw["node"])
    if len(value) > limits.VALUES or value.count(b"{") + value.count(b"[") > limits.NESTING:
        _check_shape(raw)
    # `in` would first try to read its operand as a number, which costs more than the search.
    given = _without_nulls(raw) if value.find(b"null") >= 0 else raw.copy()
    given.pop("time", None)
    if type(kind) is not str or kind not in (TYPES_BY_TOPIC[topic] if topic else EVENTS):
        raise _wrong_type(kind, topic)
    body = b"" if kind in REPORTS else encoded(given, sort_keys=True)
    if len(body) > limits.EVENT_BYTES:  # it may be stored like this, and must then load again
        raise Invalid("the event is over the limit of 1 MiB once its numbers are written in full")
    del given["type"]
    if kind == Place.TYPE and (usual := _usual_place(given)):
        usual.body = body
        return usual
    if topic == "requests" and (privileged := needs_control(given)):
        raise Invalid("is allowed only on the control topic", privileged)
    try:
        event = _reader(kind).read(given)
    except Invalid:  # only now, so that a count which is written plainly costs nothing
        plain = with_plain_wholes(raw, outline_of(kind))
        if encoded(plain) == encoded(raw):
            raise
        return decode(plain, value, topic)
    event.body = body
    if type(event) is Heartbeat and not given.keys() <= _HEARTBEAT_FIELDS:
        unknown = sorted(given.keys() - _HEARTBEAT_FIELDS)[: limits.UNKNOWN_FIELDS]
        event.unknown = tuple([name[: limits.NAME_CHARACTERS] for name in unknown])
        event.slip = _slip(event.unknown, _HEARTBEAT_FIELDS.difference(given))
    return event


def _usual_place(given: Json) -> Place | None:
    """A sound request that has only names, labels and a spec for any topic, read the short way."""
    spec = given.copy()
    request_id, workload = spec.pop("id", None), spec.pop("workload", None)
    labels = spec.pop("labels") if "labels" in spec else {}
    if not (_BESIDE_SPEC.isdisjoint(spec) and is_name(request_id) and is_name(workload)):
        return None
    try:
        return Place(read_spec(spec), read_labels(labels), id=request_id, workload=workload)
    except Invalid:  # the long way says why
        return None


@lru_cache(maxsize=256)
def _slip(unknown: tuple[str, ...], absent: frozenset[str]) -> tuple[str, str] | None:
    """An unknown field, and the absent one of which it looks like a misspelling."""
    for name in unknown:
        alike = [known for known in sorted(absent) if abs(len(known) - len(name)) <= 1]
        for known in get_close_matches(name.lower(), alike, n=1, cutoff=0.8):
            return name, known
    return None


def needs_control(request: Json) -> str | None:
    """The field, if any, for which a request must be sent on the control topic."""
    if request.get("pin") is not None:
        return "pin"
    if request.get("take_over") is True:
        return "take_over"
    return "all_pools" if request.get("all_pools") is True else None


def type_in(raw: Json) -> str:
    """The `type` of an event that has not been checked; empty unless it is a string."""
    kind = raw.get("type")
    return kind if isinstance(kind, str) else ""


def read_event(value: bytes) -> Event:
    return decode(parse(value), value)


def read_spec(given: Json) -> Spec:
    """The spec with these fields. Equal ones that arrive close together are one object."""
    text = orjson.dumps(given, option=orjson.OPT_SORT_KEYS)
    if spec := _shared_specs.get(text):
        return spec
    spec = _spec(given, bytes(memoryview(text)))  # orjson's own result holds 4 KiB
    if len(text) <= SHARED_BYTES:
        if len(_shared_specs) >= _MOST_SHARED:
            _shared_specs.clear()
        _shared_specs[spec.text] = spec
    return spec


def rescaled(spec: Spec, replicas: int) -> Spec:
    """With another count, and no minimum above that."""
    given = orjson.loads(spec.text) | {"replicas": replicas}
    if given.get("min_replicas", 0) > replicas:
        given["min_replicas"] = replicas
    return read_spec(given)


def _spec(given: Json, text: bytes) -> Spec:
    if given.get("roles"):
        for name in sorted(given.keys() & {"replicas", "min_replicas", "needs"}):
            raise Invalid("cannot be used with roles, each of which has its own", name)
    if "needs" not in given:
        spec = _validated(Spec, orjson.loads(text), beside=_reader("workload.place").own)
        object.__setattr__(spec, "text", text)
        return spec
    given = given.copy()
    try:
        needs = read_needs(given.pop("needs"))
    except Invalid as error:
        raise Invalid(error.problem, f"needs.{error.field}" if error.field else "needs") from None
    return read_spec(given).with_needs(needs, text)


class _Reader(NamedTuple):
    event: type[Event]
    own: frozenset[str]
    part: str | None
    read_part: Callable[[Json], object] | None

    def read(self, given: Json) -> Event:
        if self.part and self.read_part:
            own = {key: given.pop(key) for key in self.own.intersection(given)}
            given = {self.part: self.read_part(given), **own}
        return _validated(self.event, given)


@cache
def _reader(kind: str) -> _Reader:
    event = EVENTS[kind]
    own = wire_fields(event)
    part = next((field.name for field in fields(event) if field.name in PARTS), None)
    if part is None:
        return _Reader(event, own, None, None)
    read_part = read_spec if part == "spec" else partial(_validated, PARTS[part], beside=own)
    return _Reader(event, own, part, read_part)


def wire_fields(model: type) -> frozenset[str]:
    """The names that a sender may give for `model` itself."""
    return frozenset(f.name for f in fields(model) if f.init and f.name not in PARTS)


_HEARTBEAT_FIELDS = wire_fields(Heartbeat)
_BESIDE_SPEC = wire_fields(Place) | {"pin", "all_pools"}


@cache
def _validator(model: type) -> Callable[[Json], Any]:
    return SchemaValidator(_failing_fast(TypeAdapter(model).core_schema)).validate_python


def _failing_fast(schema: Any) -> Any:
    """Only the first error is reported, and making one for each of 50,000 items takes seconds."""
    if isinstance(schema, list):
        return [_failing_fast(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {key: _failing_fast(part) for key, part in schema.items()}
    is_collection = schema.get("type") in ("tuple", "frozenset", "dict")
    return copy | {"fail_fast": True} if is_collection else copy


def _validated(model: type[T], given: Json, beside: Collection[str] = ()) -> T:
    try:
        result: T = _validator(model)(given)  # type: ignore[arg-type]
    except ValidationError as error:
        raise _unknown_field(model, error, beside) or from_validation(error) from None
    return result


def _unknown_field(model: type, error: ValidationError, beside: Collection[str]) -> Invalid | None:
    for found in error.errors(include_url=False, include_input=False):
        if found["type"] == "unexpected_keyword_argument":
            *path, name = found["loc"]
            for step in path:
                model = _model_in(get_type_hints(model)[step]) if isinstance(step, str) else model
            if name == "withheld" and not path:
                return Invalid(
                    "marks a workload shown without its data, which sending it would erase",
                    name,
                )
            known = [*wire_fields(model), *(() if path else beside)]
            problem = f"unknown field; the nearest is {nearest(str(name), sorted(known))!r}"
            return Invalid(problem, ".".join(str(step)[:80] for step in found["loc"]))
    return None


def _model_in(hint: Any) -> Any:
    """The dataclass inside a hint such as `tuple[Affinity, ...] | None`."""
    if is_dataclass(hint):
        return hint
    return next(filter(None, map(_model_in, get_args(hint))), None)


def _wrong_type(kind: object, topic: str | None) -> Invalid:
    if not isinstance(kind, str):
        return Invalid("is required" if kind is None else "must be a string", "type")
    if kind not in EVENTS:
        return Invalid(f"unknown {shown(kind)}; the nearest is {nearest(kind, EVENTS)!r}", "type")
    homes = [name for name, types in TYPES_BY_TOPIC.items() if kind in types]
    if not homes:
        return Invalid(f"{kind} is not sent through Kafka", "type")
    return Invalid(f"{kind} belongs on the {homes[0]} topic, not on {topic}", "type")


def _too_deep() -> Invalid:
    return Invalid(f"nested deeper than the limit of {limits.NESTING} levels")


def _check_shape(raw: Json) -> None:
    """Bounds the time that any later step can take, and the memory that the event can hold."""
    level: list[Any] = [raw]
    values = 0
    for _ in range(limits.NESTING):
        values += sum(map(len, level))
        if values > limits.VALUES:
            raise Invalid(f"the event has more than the limit of {limits.VALUES:,} values")
        inside = (part.values() if isinstance(part, dict) else part for part in level)
        level = [item for items in inside for item in items if isinstance(item, dict | list)]
    if level:
        raise _too_deep()


def _without_nulls(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: item if key in _OPAQUE else _without_nulls(item)
        for key, item in value.items()
        if item is not None
    }
