"""The check that a node has cards which could take a replica."""

from collections.abc import Iterator

from placerd.model import limits
from placerd.model.quantities import GPU, WHOLE, plain, readable
from placerd.model.spec import Spec
from placerd.model.values import Json
from placerd.model.wording import counted, listed
from placerd.placement.checks.check import FitCheck, Input, Relaxation
from placerd.state.cards import Want, want_of
from placerd.state.columns import Mask, Rows
from placerd.state.fleet import Fleet
from placerd.state.nodes import Node


def _too_few(fleet: Fleet, want: Want, rows: Rows) -> list[Mask]:
    fails = fleet.cards.fitting(want, rows).sum(axis=1) < want.cards
    if want.is_plain:  # a larger count has no cards, and its room is checked like any other
        fails &= fleet.resource(GPU).capacity[rows] <= limits.CARDS * WHOLE
    return [fails]


def has_cards_for(node: Node, want: Want) -> bool:
    if want.is_plain and node.description.capacity.get(GPU, 0) > limits.CARDS * WHOLE:
        return True
    return node.cards is not None and node.cards.can_take(want)


def lack(node: Node, want: Want) -> str | None:
    """What its best card lacks. None where the count of its GPUs says it all."""
    cards, ask = node.cards, want.ask
    if not (cards and cards.listed):
        is_count = node.description.capacity.get(GPU, 0) > 0
        return (
            None
            if want.is_plain
            else "it has only a count of GPUs"
            if is_count
            else "it has no card"
        )
    healthy = [card for card in cards.listed if card.healthy]
    allowed = [card for card in healthy if ask.models is None or card.model in ask.models]
    if not healthy:
        return "none of its cards is healthy"
    if not allowed:
        models = sorted({card.model or "an unknown model" for card in healthy})
        return f"needs {listed(ask.models or ()).replace(' and ', ' or ')}, has {listed(models)}"
    if not (suitable := cards.suitable(want)):
        largest = max(card.memory or 0 for card in allowed)
        has = (
            f"its largest has {readable('memory', largest)}" if largest else "none reports its own"
        )
        return f"needs a card with {readable('memory', ask.memory or 0)} of memory, and {has}"
    if want.thousandths >= WHOLE:
        whole = len(cards.fitting(want))
        is_told = want.is_plain and whole * WHOLE == node.free(GPU)
        return None if is_told else f"needs {counted(want.cards, 'whole card')}, has {whole} free"
    if want.thousandths:
        most = plain(GPU, max(map(cards.free_thousandths, suitable)))
        return f"needs {plain(GPU, want.thousandths)} of one card, and its emptiest has {most} free"
    free = readable("memory", max(0, *map(cards.free, suitable)) // WHOLE)
    return (
        f"needs {readable('memory', ask.memory or 0)} of one card, and its emptiest has {free} free"
    )


def _relax(spec: Spec, given: Json) -> Iterator[Relaxation]:
    if spec.gpu and spec.gpu.models:
        rest = {key: value for key, value in given["gpu"].items() if key != "models"}
        yield Relaxation({"gpu": rest or None}, "`gpu.models`")
    if spec.gpu and spec.gpu.memory and spec.template.need(GPU):
        rest = {key: value for key, value in given["gpu"].items() if key != "memory"}
        yield Relaxation({"gpu": rest or None}, "`gpu.memory`")


CARDS = FitCheck[Want](
    name=GPU,
    meaning="it has too few cards that could take it",
    reads=frozenset({Input.NODE, Input.ROOM}),
    asks=lambda site, workload: want_of(workload.spec.needs, workload.spec.gpu),
    refuses=_too_few,
    relax=_relax,
)
