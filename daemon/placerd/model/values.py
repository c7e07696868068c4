"""The kinds of value that events are made of."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import fields
from functools import lru_cache, partial
from operator import attrgetter
from typing import Annotated, Any, NamedTuple, TypeVar

import orjson
from pydantic import AfterValidator, ConfigDict, Field, PlainValidator, Strict, WithJsonSchema

from placerd.model import limits
from placerd.model.errors import Invalid, shown
from placerd.model.patterns import glob_matcher, regex_matcher
from placerd.model.quantities import GPU, WHOLE, Amounts, amount, amounts, held_amounts

Json = dict[str, Any]
T = TypeVar("T")

CLOSED = ConfigDict(extra="forbid", use_attribute_docstrings=True)
"""The configuration of everything in which an unknown field is a mistake."""


def encoded(value: object, sort_keys: bool = False) -> bytes:
    """JSON that is fit for keeping: orjson's own result holds 4 KiB, however short it is."""
    return b"%b" % orjson.dumps(value, option=orjson.OPT_SORT_KEYS if sort_keys else 0)


def is_name(value: object) -> bool:
    return type(value) is str and 0 < len(value) <= limits.NAME_CHARACTERS and value.isprintable()


def has_only(model: type, names: Collection[str]) -> Callable[[Any], bool]:
    """Tests whether all other fields have their defaults, so that a new one counts as unknown."""
    others = [each for each in fields(model) if each.compare and each.name not in names]
    values_of = attrgetter(*(each.name for each in others))
    defaults = tuple([each.default for each in others])
    return lambda value: values_of(value) == defaults


def _name(value: Any) -> Any:
    if not is_name(value):
        raise Invalid(
            f"must be 1 to {limits.NAME_CHARACTERS} printable characters, not {shown(value)}"
        )
    return value


def json_text(value: object) -> str | None:
    """A string itself, or the JSON text of a number or boolean; None for anything else."""
    if isinstance(value, str):
        return value
    return orjson.dumps(value).decode() if isinstance(value, int | float) else None


def _label_value(value: object) -> str:
    text = value if type(value) is str else json_text(value)
    if text is None:
        raise Invalid(f"must be a string, number or boolean, not {shown(value)}")
    if len(text) > limits.NAME_CHARACTERS:
        raise Invalid(f"is longer than the limit of {limits.NAME_CHARACTERS} characters")
    return text


def read_map(value: object, read: Callable[[Any], T], most: int) -> dict[str, T]:
    """An object whose keys are names, within a limit on labels."""
    if not isinstance(value, dict):
        raise Invalid(f"must be an object, not {shown(value)}")
    if len(value) > most:
        raise Invalid(f"has more than the limit of {most:,} labels")
    result = {}
    for key, item in value.items():
        if not is_name(key):
            _name(key)
        try:
            result[key] = read(item)
        except Invalid as error:
            raise Invalid(error.problem, key) from None
    return result


def read_labels(value: object) -> dict[str, str]:
    if type(value) is dict and len(value) <= limits.LABELS:
        for key, item in value.items():
            if not (type(item) is str and len(item) <= limits.NAME_CHARACTERS and is_name(key)):
                break
        else:
            return value
    return read_map(value, _label_value, limits.LABELS)


def _node_labels(value: object) -> dict[str, str]:
    return read_map(value, _label_value, limits.NODE_LABELS)


def _label_pairs(value: object) -> tuple[tuple[str, str], ...]:
    return tuple(sorted(read_labels(value).items()))


def _capacity(value: object) -> dict[str, int]:
    return amounts(read_map(value, lambda item: item, limits.LABELS))


def read_needs(value: Any) -> Amounts:
    """Specs that differ often have the same few needs, which are then read and held once."""
    is_usual = isinstance(value, dict) and len(value) == 2
    if is_usual and type(cpu := value.get("cpu")) is type(memory := value.get("memory")) is str:
        return _usual_needs(cpu, memory)
    return _any_needs(value)


def _any_needs(value: object) -> Amounts:
    needs = _capacity(value)
    if (gpu := needs.get(GPU, 0)) > WHOLE and gpu % WHOLE:
        raise Invalid("must be a whole number of cards, or a fraction below 1 of one card", GPU)
    return tuple([pair for pair in needs.items() if pair[1]])


@lru_cache(maxsize=1024)
def _usual_needs(cpu: str, memory: str) -> Amounts:
    with suppress(Invalid):  # which is then told with its field
        if (cores := amount("cpu", cpu)) and (size := amount("memory", memory)):
            return ("cpu", cores), ("memory", size)
    return _any_needs({"cpu": cpu, "memory": memory})


def _compiling(compiler: Callable[[str], object]) -> AfterValidator:
    def check(pattern: str) -> str:
        compiler(pattern)
        return pattern

    return AfterValidator(check)


class Stored(NamedTuple):
    """Annotates a value whose stored JSON needs converting, and says how: with no checks."""

    load: Callable[[Any], object]
    is_first_step: bool = False  # the result is then loaded as the annotated type


class Sent(NamedTuple):
    """Annotates a value whose JSON is not of the annotated type, and says of which it is."""

    hint: Any


def _as_texts(labels: Json) -> dict[str, str | None]:
    return {key: json_text(value) for key, value in labels.items()}


def held_needs(needs: Json) -> Amounts:
    return tuple([pair for pair in held_amounts(needs).items() if pair[1]])


def read_by(read: Callable[[Any], object], schema: Json) -> tuple[PlainValidator, WithJsonSchema]:
    """Annotations for a value that `read` checks and converts, and that `schema` describes."""
    return PlainValidator(read), WithJsonSchema(schema)


def _map_schema(values: Json, most: int) -> Json:
    return {"type": "object", "additionalProperties": values, "maxProperties": most}


NAME_SCHEMA: Json = {"type": "string", "minLength": 1, "maxLength": limits.NAME_CHARACTERS}
_TEXT_SCHEMA: Json = {"type": ["string", "number", "boolean"], "maxLength": limits.NAME_CHARACTERS}
_QUANTITY_SCHEMA: Json = {"type": ["string", "number"], "minimum": 0}
_LABELS_SCHEMA = _map_schema(_TEXT_SCHEMA, limits.LABELS)
_AMOUNTS_SCHEMA = _map_schema(_QUANTITY_SCHEMA, limits.RESOURCES)

Name = Annotated[str, *read_by(_name, NAME_SCHEMA)]
Text = Annotated[str, Field(strict=True, max_length=limits.NAME_CHARACTERS)]
LabelValue = Annotated[str, *read_by(_label_value, _TEXT_SCHEMA), Stored(json_text)]
Labels = Annotated[dict[str, str], *read_by(read_labels, _LABELS_SCHEMA), Stored(_as_texts)]
NodeLabels = Annotated[
    dict[str, str], *read_by(_node_labels, _map_schema(_TEXT_SCHEMA, limits.NODE_LABELS))
]
LabelPairs = Annotated[
    tuple[tuple[str, str], ...],
    *read_by(_label_pairs, _LABELS_SCHEMA),
    Stored(lambda labels: tuple(sorted(_as_texts(labels).items()))),
]
_QUANTITIES = Sent(dict[str, Any])
Capacity = Annotated[
    dict[str, int], *read_by(_capacity, _AMOUNTS_SCHEMA), Stored(held_amounts), _QUANTITIES
]
Needs = Annotated[Amounts, *read_by(read_needs, _AMOUNTS_SCHEMA), Stored(held_needs), _QUANTITIES]
DiskBytes = Annotated[int, *read_by(partial(amount, "disk"), _QUANTITY_SCHEMA), Sent(Any)]
MemoryBytes = Annotated[
    int,
    *read_by(partial(amount, "memory"), _QUANTITY_SCHEMA),
    Stored(lambda value: held_amounts({"memory": value})["memory"]),
    Sent(Any),
]
Glob = Annotated[str, _compiling(glob_matcher)]
Regex = Annotated[str, _compiling(regex_matcher)]
Flag = Annotated[bool, Strict()]
Whole = Annotated[int, Strict()]
Number = Annotated[float, Strict()]
Count = Annotated[int, Field(strict=True, ge=0, le=limits.REPLICAS)]
ReplicaNumber = Annotated[int, Field(strict=True, ge=0, le=limits.REPLICAS_OF_ALL)]
PositiveCount = Annotated[int, Field(strict=True, ge=1, le=limits.REPLICAS)]
Generation = Annotated[int, Field(strict=True, ge=0)]
Priority = Annotated[int, Field(strict=True, ge=-(2**31), lt=2**31)]
Seconds = Annotated[float, Field(strict=True, ge=0, le=limits.SECONDS)]
