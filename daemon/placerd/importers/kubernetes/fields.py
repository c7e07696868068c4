"""How the fields of a Kubernetes object are read."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Annotated, ClassVar

from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationInfo, model_validator
from pydantic.alias_generators import to_camel

from placerd.files.documents import Repeating
from placerd.importers.common import as_flag, as_text, disputed_keys, lost_value
from placerd.model.errors import Invalid, shown
from placerd.model.limits import REPLICAS
from placerd.model.quantities import as_number

Note = Callable[[str], None]
"""Names something of one object that is not carried over."""


def _quantity(value: object) -> Fraction:
    number = as_number(0 if value is None else value)  # as a chart renders an empty value
    if number is None or number < 0:
        raise Invalid(f"must be a quantity such as '500m' or '4Gi', not {shown(value)}")
    return number


@dataclass(frozen=True)
class Portion:
    """A number of pods, or a percentage of them."""

    amount: int
    is_share: bool = False

    @property
    def written(self) -> int | str:
        """As placerd takes it. No share of a whole is above all of it."""
        return f"{min(self.amount, 100)}%" if self.is_share else min(self.amount, REPLICAS)

    def floor(self, count: int) -> int:
        return self.amount * count // 100 if self.is_share else self.amount

    def ceil(self, count: int) -> int:
        return -self.floor(-count) if self.is_share else self.amount


def _portion(value: object) -> Portion:
    if not (parts := re.fullmatch(r"([0-9]{1,10})(%?)", as_text(value, "").strip())):
        raise Invalid(f"must be a count or a share such as '25%', not {shown(value)}")
    return Portion(int(parts[1]), bool(parts[2]))


CountOrShare = Annotated[Portion, PlainValidator(_portion)]
Text = Annotated[str, PlainValidator(lambda value: "" if value is None else as_text(value, ""))]
Flag = Annotated[bool, PlainValidator(lambda value: as_flag(value, ""))]
Labels = dict[str, Text]
Quantity = Annotated[Fraction, PlainValidator(_quantity)]
Quantities = dict[str, Quantity]


class Part(BaseModel):
    """A mapping in an object. Validating one takes a `Note` as its context."""

    model_config = ConfigDict(alias_generator=to_camel, frozen=True, defer_build=True)

    harmless: ClassVar[str | None] = ""
    """The other fields that have no bearing on placement; None if that is all of them."""

    @model_validator(mode="before")
    @classmethod
    def _name_unread_fields(cls, given: object, info: ValidationInfo) -> object:
        if not isinstance(given, dict):
            raise Invalid(f"must be an object, not {shown(given)}")
        read, harmless = _field_names(cls)
        for key, value in given.items():
            if (meant := read.get(_folded(key), key)) != key:
                raise Invalid(f"must be spelled {meant!r}", key)
            is_unread = cls.harmless is not None and _folded(key) not in read
            if is_unread and value and key not in harmless and info.context:
                info.context(f"the field {shown(key)}")
        if info.context and Repeating in map(type, (given, *given.values())):
            _name_lost_values(cls, given, info.context)
        return {key: value for key, value in given.items() if value is not None}


def _name_lost_values(part: type[Part], given: dict[str, object], note: Note) -> None:
    """Of a key that is repeated among the fields that are read, or in one such as `labels`."""
    read, maps = _field_names(part)[0].values(), _map_names(part)
    lost = [key for key in disputed_keys(given) if key in read]
    lost += [key for name in maps for key in disputed_keys(given.get(name))]
    for key in lost:
        note(lost_value(key))


def _folded(key: str) -> str:
    return key.lower().replace("_", "").replace("-", "")


@cache
def _map_names(part: type[Part]) -> list[str]:
    fields = part.model_fields.items()
    return [f.alias or name for name, f in fields if f.annotation in (Labels, Quantities)]


@cache
def _field_names(part: type[Part]) -> tuple[dict[str, str], frozenset[str]]:
    read = [field.alias or name for name, field in part.model_fields.items()]
    return {_folded(name): name for name in read}, frozenset((part.harmless or "").split())
