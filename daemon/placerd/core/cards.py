"""Following a node's list of GPUs."""

from placerd.core import decisions
from placerd.core.state import State
from placerd.model.cards import Card
from placerd.model.quantities import GPU, WHOLE
from placerd.model.words import Cause
from placerd.placement.plan.draft import Draft, Plan
from placerd.placement.plan.movability import in_drain_order
from placerd.state.cards import Holding
from placerd.state.nodes import Node, NodeDescription


def with_cards(
    old: NodeDescription, new: NodeDescription, node: Node | None, now_ms: int
) -> NodeDescription:
    """The list decides the capacity, and each card that has gone bad is dated."""
    if new.gpus is not None:
        others = {name: amount for name, amount in new.capacity.items() if name != GPU}
        new = new._replace(capacity=others | ({GPU: len(new.gpus) * WHOLE} if new.gpus else {}))
    if new.cards == old.cards:
        return new
    held = node.cards.held if node and node.cards else {}
    renamed = _positions(old, new)
    good = {card.name for card in new.cards if card.healthy}
    bad = {*(card.name for card in new.cards), *(renamed.get(name, name) for name in held)} - good
    since_ms = dict(old.bad_since_ms)
    return new._replace(
        bad_since_ms=tuple([(name, since_ms.get(name, now_ms)) for name in sorted(bad)])
    )


def _positions(old: NodeDescription, new: NodeDescription) -> dict[str, str]:
    """Cards that were known by number become those of the first list, in order."""
    listed: tuple[Card, ...] = new.gpus or ()
    if old.gpus is not None:  # an import lists them by number, to give their models
        is_numbered = all(card.name == str(number) for number, card in enumerate(old.gpus))
        if not is_numbered or any(card.name.isdecimal() for card in listed):
            return {}
    return {was.name: now.name for was, now in zip(old.cards, listed, strict=False)}


def seat(state: State, node: Node, old: NodeDescription) -> None:
    plan = _seat(state, node, old)
    decisions.announce_plan(state, plan, f"the cards of {node.name} are now known by name")


def _seat(state: State, node: Node, old: NodeDescription) -> Plan:
    """Give cards to replicas that hold GPUs only by number or by count. None is restarted."""
    renamed = _positions(old, node.description)
    is_count = node.description.capacity.get(GPU, 0) > 0 and not node.description.cards
    holders = (each for each in state.fleet.bookings_on(node) if each.gpus or each.want)
    with Draft(state, Cause.FLEET) as draft:
        for replica in sorted(
            holders, key=lambda each: (not each.gpus, in_drain_order(each), each.end)
        ):
            gpus: Holding | None = replica.gpus
            if gpus and is_count and gpus.share == WHOLE:
                gpus = None
            elif gpus:
                gpus = gpus._replace(cards=tuple([renamed.get(name, name) for name in gpus.cards]))
            elif node.cards and (want := replica.want):
                gpus = node.cards.pick(want)
            if gpus != replica.gpus:
                draft.change(replica, gpus=gpus)
                state.set_generation(replica.workload, replica.workload.generation)  # to store it
        return draft.commit()


def seat_all(state: State) -> None:
    """For a state that was stored when GPUs were only counted. An upgrade announces nothing."""
    for node in state.fleet.sorted_nodes():
        if node.cards and GPU in node.used and not node.cards.held:
            _seat(state, node, node.description)
