"""What is held of one node's GPUs, and which of them a replica could take."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from placerd.model import limits
from placerd.model.cards import Card, CardAsk
from placerd.model.quantities import GPU, WHOLE, Amounts


class Want(NamedTuple):
    """What one replica asks of a node's cards."""

    thousandths: int  # 0 if it asks by memory
    ask: CardAsk

    @property
    def cards(self) -> int:
        return self.thousandths // WHOLE or 1

    @property
    def is_plain(self) -> bool:
        """Whether a mere count of GPUs will do."""
        return self.thousandths >= WHOLE and self.ask == ANY_CARD

    def part_of(self, card: Card) -> int:
        """What it takes of one card, in the units of `size_of`."""
        if self.thousandths:
            return (self.thousandths if self.thousandths < WHOLE else WHOLE) * (card.memory or 1)
        return (self.ask.memory or 0) * WHOLE

    def holding(self, cards: Sequence[Card]) -> "Holding":
        names = tuple([card.name for card in cards])
        if self.thousandths:
            return Holding(names, min(self.thousandths, WHOLE))
        memory = self.ask.memory or 0
        return Holding(names, memory * WHOLE // max(memory, cards[0].memory or 0), memory)


class Holding(NamedTuple):
    """A replica's cards."""

    cards: tuple[str, ...]
    share: int  # of each, in thousandths; with `memory`, rounded down
    memory: int = 0  # if that is what it asked for

    def part_of(self, card: Card) -> int:
        """A card that has stopped reporting its memory keeps the share that it gave."""
        return (
            self.memory * WHOLE if self.memory and card.memory else self.share * (card.memory or 1)
        )

    def is_for(self, want: Want) -> bool:
        if want.thousandths:
            return not self.memory and self.share * len(self.cards) == want.thousandths
        return self.memory == want.ask.memory


ANY_CARD = CardAsk()


def want_of(needs: Amounts, ask: CardAsk | None) -> Want | None:
    for name, need in needs:
        if name == GPU:
            return Want(need, ask or ANY_CARD)
    return Want(0, ask) if ask and ask.memory else None


def size_of(card: Card) -> int:
    """Thousandths of a card and bytes of it are both whole numbers of these units."""
    return WHOLE * (card.memory or 1)


@lru_cache(maxsize=limits.CARDS)
def numbered(count: int) -> tuple[Card, ...]:
    """What a plain capacity stands for. A larger one has no cards."""
    return tuple(
        [Card(name=str(number)) for number in range(count if count <= limits.CARDS else 0)]
    )


class Cards:
    __slots__ = ("_healthy", "astray", "by_name", "held", "listed")

    def __init__(self) -> None:
        self.listed: tuple[Card, ...] = ()
        self.by_name: dict[str, Card] = {}
        self.held: dict[str, list[Holding]] = {}
        self.astray = 0  # thousandths that are held of cards which are no longer listed
        self._healthy: dict[str, int] | None = None

    def describe(self, listed: tuple[Card, ...]) -> None:
        self.listed = listed
        self._healthy = None
        self.by_name = {card.name: card for card in listed}
        gone = (held for name, held in self.held.items() if name not in self.by_name)
        self.astray = sum(holding.share for held in gone for holding in held)

    def count(self, holding: Holding, sign: int) -> None:
        for name in holding.cards:
            held = self.held.setdefault(name, [])
            (held.append if sign > 0 else held.remove)(holding)
            if not held:
                del self.held[name]
            self.astray += sign * holding.share * (name not in self.by_name)
            if self._healthy and name in self._healthy:
                self._healthy[name] -= sign * holding.part_of(self.by_name[name])

    def is_bad(self, name: str) -> bool:
        return name not in self.by_name or not self.by_name[name].healthy

    def free(self, card: Card) -> int:
        """In the units of `size_of`."""
        free = size_of(card)
        for each in self.held.get(card.name, ()):
            free -= each.part_of(card)
        return free

    @property
    def healthy(self) -> dict[str, int]:
        """What is free on each healthy card, in the order of the list."""
        if self._healthy is None:
            self._healthy = {card.name: self.free(card) for card in self.listed if card.healthy}
        return self._healthy

    def free_thousandths(self, card: Card) -> int:
        return max(0, self.free(card) // (card.memory or 1)) if card.healthy else 0

    def suitable(self, want: Want) -> list[Card]:
        return [card for card in self.listed if card.healthy and want.ask.allows(card)]

    def fitting(self, want: Want, most: int = limits.CARDS) -> list[Card]:
        found: list[Card] = []
        for name, free in self.healthy.items():
            card = self.by_name[name]
            if free > 0 and free >= want.part_of(card) and want.ask.allows(card):
                found.append(card)
                if len(found) == most:
                    break
        return found

    def can_take(self, want: Want) -> bool:
        count = want.cards
        return len(self.fitting(want, count)) == count

    def pick(self, want: Want, own: Collection[str] = ()) -> Holding | None:
        """Its `own` cards first; then the fullest that fit, and the first listed.

        A pin is booked though too few fit, and then shares the emptiest of the others.
        """
        fitting = self.fitting(want)
        fitting.sort(key=lambda card: (card.name not in own, self.free(card) / size_of(card)))
        if len(fitting) < want.cards:
            others = [card for card in self.listed if card not in fitting]
            fitting += sorted(
                others, key=lambda card: (card.name not in own, -self.free_thousandths(card))
            )
        if len(fitting) < want.cards:
            return None
        return want.holding(sorted(fitting[: want.cards], key=self.listed.index))
