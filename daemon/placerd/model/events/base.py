"""What all events share."""

from dataclasses import dataclass, field
from typing import Annotated, ClassVar, NamedTuple

import orjson
from pydantic import AfterValidator

from placerd.model import limits
from placerd.model.errors import Invalid
from placerd.model.values import (
    CLOSED,
    Flag,
    Json,
    Name,
    Text,
)


def within_size(text: bytes) -> bytes:
    if len(text) > limits.DATA_BYTES:
        raise Invalid(f"is {len(text):,} bytes, over the limit of 16 KiB")
    return text


def _small(value: Json) -> Json:
    within_size(orjson.dumps(value))
    return value


SmallJson = Annotated[Json, AfterValidator(_small)]


@dataclass(slots=True, kw_only=True)
class Event:
    __pydantic_config__ = CLOSED
    TYPE: ClassVar[str]

    body: bytes = field(init=False, default=b"", compare=False, repr=False)


@dataclass(slots=True, kw_only=True)
class Clock(Event):
    """Moves the clock of a replay."""

    TYPE = "clock"


class Author(NamedTuple):
    """The request that something follows from."""

    request: str
    actor: str | None = None
    reason: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Sync:
    """Says that an event comes from a set of files. Another set's object is not touched."""

    __pydantic_config__ = CLOSED

    set: Name
    digest: Name | None = None
    """Of the object's text, kept until the next sync. A removal needs none."""


@dataclass(slots=True, kw_only=True)
class Request(Event):
    """Something that gets exactly one answer."""

    id: Name
    """Chosen by the sender. Sending it again changes nothing."""
    dry_run: Flag = False
    actor: Text | None = None
    """Who asks. Its answer, and the decisions that follow from it, repeat this."""
    reason: Text | None = None
    """Why. It is repeated likewise."""

    @property
    def author(self) -> Author:
        return Author(self.id, self.actor, self.reason)
