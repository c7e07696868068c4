"""What a cell has learnt of its requests for GPUs."""

from typing import NamedTuple

from placerd.model.spec import Spec
from placerd.state.cards import Want, want_of
from placerd.state.undo import Kind, UndoLog, put


class Shape(NamedTuple):
    """What one replica that needs a GPU asks for."""

    cpu: int
    memory: int
    want: Want


def shape_of(spec: Spec) -> Shape | None:
    want = want_of(spec.needs, spec.gpu)
    return want and Shape(spec.template.need("cpu"), spec.template.need("memory"), want)


class Mix(NamedTuple):
    """The work that is likely to come."""

    shapes: tuple[tuple[Shape, int], ...] = ()  # each with its weight
    prices: tuple[tuple[str, int], ...] = ()  # of the models that requests name, in thousandths
    worths: tuple[tuple[int, int], ...] = ()  # of the shares of a card, both in thousandths


class Demand:
    """Choices read only the `mix`, which is made from the `tally` now and then."""

    def __init__(self, log: UndoLog) -> None:
        self._log = log
        self.tally: dict[Shape, int] = {}
        self.seen = 0
        self.mix = Mix()

    def set_weight(self, shape: Shape, weight: int | None) -> None:
        self._log.change(Kind.DEMAND, shape, self.tally.get(shape), weight, self._set_weight)

    def set_seen(self, seen: int) -> None:
        self._log.change(Kind.DEMAND, "seen", self.seen, seen, self.__setattr__)

    def set_mix(self, mix: Mix) -> None:
        self._log.change(Kind.DEMAND, "mix", self.mix, mix, self.__setattr__)

    def _set_weight(self, shape: Shape, weight: int | None) -> None:
        put(self.tally, shape, weight)
