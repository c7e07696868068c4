"""A node's GPUs, and what a replica asks of them."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import ConfigDict, Field

from placerd.model import limits
from placerd.model.values import CLOSED, Flag, LabelValue, MemoryBytes


@dataclass(frozen=True, slots=True, kw_only=True)
class Card:
    __pydantic_config__ = ConfigDict(extra="ignore", use_attribute_docstrings=True)
    name: Annotated[LabelValue, Field(min_length=1)]
    model: LabelValue | None = None
    memory: MemoryBytes | None = None
    healthy: Flag = True


@dataclass(frozen=True, slots=True, kw_only=True)
class CardAsk:
    __pydantic_config__ = CLOSED
    models: (
        Annotated[tuple[LabelValue, ...], Field(min_length=1, max_length=limits.CARDS)] | None
    ) = None
    """The only models that it may use."""
    memory: MemoryBytes | None = None
    """Alone, so much of one card. Beside `needs.gpu`, the least that a card must have."""

    def allows(self, card: Card) -> bool:
        is_large_enough = (card.memory or 0) >= (self.memory or 0)
        return is_large_enough and (self.models is None or card.model in self.models)
