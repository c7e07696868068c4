"""From a goal to the steps that reach it. It changes nothing."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from placerd.model.events.commands import FleetRebalance
from placerd.model.events.requests import Place
from placerd.model.words import Goal
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.rebalancing import consolidate, fit, level, mend
from placerd.placement.rebalancing.rehearsal import Rehearsal, Terms
from placerd.state.fleet_plan import Hops, Route
from placerd.state.nodes import Node

_MOST_ROUNDS = 6


class Planned(NamedTuple):
    route: Route
    emptied: list[str]
    is_partial: bool  # it stopped at `max_moves`, or at the bound on its work


def _repeat_each(rehearsal: Rehearsal, steps: list[Hops]) -> None:
    for hops in steps:
        rehearsal.repeat(hops)


def plan(
    inventory: CachedInventory, command: FleetRebalance, nodes: list[Node], request: Place | None
) -> Planned:
    """A search may move a replica twice. Those moves are then joined, the steps are rehearsed anew
    to see that each holds by itself, and the search goes on from there."""
    goal = command.goal
    terms = Terms(inventory, nodes, command.max_moves, is_mending=goal is Goal.MEND)
    search: Callable[[Rehearsal], None] = mend.mend
    repeat = _repeat_each
    if goal is Goal.CONSOLIDATE:
        search, repeat = consolidate.sweep, consolidate.repeat
    elif goal is Goal.LEVEL:
        search, repeat = level.level, level.repeat
    elif request:
        search = partial(fit.make_room, request=request)
    steps: list[Hops] = []
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        with inventory.log.trial():
            rehearsal = Rehearsal(terms)
            repeat(rehearsal, steps)
            if goal is Goal.CONSOLIDATE and rounds_left == _MOST_ROUNDS - 1:
                consolidate.begin(rehearsal)
            if rounds_left:
                search(rehearsal)
            if (steps := rehearsal.steps()) != rehearsal.made:
                continue
            if request and not fit.is_placeable(rehearsal, request):
                return Planned(Route([], {}), [], terms.is_spent)
            floors = {hop.workload: terms.floors[hop.workload] for hops in steps for hop in hops}
            emptied = [node.name for node in consolidate.emptied(rehearsal)]
            return Planned(Route(steps, floors), emptied, rehearsal.is_over and not request)
    raise AssertionError("a round without a search moves no replica twice")
