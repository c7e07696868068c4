"""The cheapest victims that make way for one replica."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import chain

import numpy as np

from placerd.model.cards import Card
from placerd.model.quantities import WHOLE
from placerd.placement.checks import catalogue as checks
from placerd.placement.checks.reserved import barring_of, held_on
from placerd.placement.checks.room import fits_when_empty
from placerd.placement.choose.chooser import Chooser
from placerd.placement.plan.ceilings import Excess
from placerd.placement.plan.cover import Item, cheapest
from placerd.placement.plan.prices import (
    FREE,
    NEVER,
    Price,
    gives_of,
    lacking_on,
    newest_first,
    price_of,
    prices,
)
from placerd.placement.plan.rights import Rights
from placerd.placement.sizes import checked_needs
from placerd.state.cards import Cards, Want
from placerd.state.columns import Mask
from placerd.state.neighbours import anchors_near, holders_near
from placerd.state.nodes import Node
from placerd.state.quotas import usage_of
from placerd.state.workloads import Replica, Workload

Unit = Sequence[Replica]
"""One replica, or all of a gang that could not replace it."""

_Cards = Sequence[tuple[Card, Want]]
_BY_RIVALS = checks.APART, checks.ANTI_AFFINITY
_LIFTED = checks.EXACT, checks.CARDS, checks.RESERVED, *_BY_RIVALS


def flat(units: Sequence[Unit]) -> list[Replica]:
    return [*chain.from_iterable(units)]


class Victims:
    """Good while nothing changes that is not undone."""

    def __init__(
        self,
        chooser: Chooser,
        rights: Rights,
        excesses: Sequence[Excess],
        unit_of: Callable[[Replica], Unit],
    ) -> None:
        self._chooser = chooser
        self._inventory = chooser.inventory
        self._rights = rights
        self._excesses = excesses
        self._unit_of = unit_of
        self._needs = checked_needs(chooser.fit.needs)
        self._has_rivals = np.zeros(len(chooser.fleet), bool)
        self._to_beat: Price = NEVER, 0
        self._prices_of_gangs: dict[Workload, Price] = {}
        self._elsewhere = self._under_quotas()

    def best(
        self, among: Mask | None, works: Callable[[Node, list[Unit]], bool]
    ) -> list[Unit] | None:
        """Nodes are taken by their bounds, until none that is left could be cheaper."""
        chooser, fleet = self._chooser, self._chooser.fleet
        floor = FREE
        if self._excesses:  # whatever the node, these must be made up
            if (units := self.for_quotas()) is None:
                return None
            floor = price_of(flat(units))
        is_open = self._could_take() if among is None else self._could_take() & among
        priced = prices(self._inventory, self._rights.widest, chooser.fit.needs, chooser.fit.exact)
        levels, keys, is_tight = priced.refresh()
        levels, keys, is_tight = np.where(is_open, levels, NEVER), keys.copy(), is_tight.copy()
        best: tuple[Price, list[Unit]] | None = None
        while len(levels) and (level := int(levels.min())) < NEVER:
            rows = (levels == level).nonzero()[0]
            key = int(keys[rows].min())
            if best and best[0] <= max((level, key), floor):
                break
            rows = rows[keys[rows] == key]
            node = fleet.nodes[rows[fleet.name_order()[rows].argmin()]]
            if not is_tight[node.row]:
                priced.refresh()
                levels[node.row], keys[node.row] = tightened = priced.tighten(node)
                is_tight[node.row] = True
                if tightened != (level, key):
                    continue
            levels[node.row] = NEVER
            if units := self._on(node):
                price = price_of(flat(units))
                if (best is None or price < best[0]) and works(node, units):
                    best, self._to_beat = (price, units), price
                    if price <= max((level, key), floor):
                        break
        return best and best[1]

    def for_quotas(self) -> list[Unit] | None:
        return self._cover(None, [])

    def _could_take(self) -> Mask:
        """The nodes that fail only checks which an eviction can lift."""
        chooser, fleet, fit = self._chooser, self._chooser.fleet, self._chooser.fit
        fit.refresh()
        is_open: Mask = (fit.scope.failed == 0) & fits_when_empty(
            fleet, fit.needs, fit.exact, fleet.all
        )
        of_fit = (
            []
            if fit.is_room_only and not fleet.traits().rejects_unknown
            else fit.failures(fleet.all)
        )
        for code, fails in (*of_fit, *chooser.refusals(fleet.all)):
            if code in _BY_RIVALS:
                self._has_rivals |= fails
            elif not (code in _LIFTED or checks.is_resource(code)):
                is_open &= ~fails
        return is_open

    def _rivals_at(self, node: Node) -> Iterator[Replica]:
        inventory, workload = self._inventory, self._chooser.workload
        for entry in workload.spec.template.avoids:
            yield from anchors_near(inventory, entry, node)
        for entry, holders in inventory.index.repelling(workload.labels):
            yield from holders_near(inventory, entry, holders, [node])
        names = inventory.rules.rivals(workload.name)
        yield from (
            each for each in inventory.fleet.replicas_on[node] if each.workload.name in names
        )

    def _is_in_reach(self, replica: Replica) -> bool:
        """A gang is on many nodes, and is passed over on all once it cannot be the cheapest."""
        workload = replica.workload
        if not self._rights.reach(replica):
            return False
        if not workload.spec.gang:
            return True
        if workload not in self._prices_of_gangs:
            unit = self._unit_of(replica)
            self._prices_of_gangs[workload] = price_of(unit) if len(unit) > 1 else FREE
        return self._prices_of_gangs[workload] < self._to_beat

    def _on(self, node: Node) -> list[Unit] | None:
        fleet = self._chooser.fleet
        must_go = {*self._rivals_at(node)} if self._has_rivals[node.row] else set()
        if self._chooser.fit.exact or node.exact_replicas:
            must_go.update(fleet.bookings_on(node))
        if not all(map(self._is_in_reach, must_go)):
            return None
        forced = self._units(newest_first(must_go))
        if not all(map(self._rights.reach, flat(forced))) or not self._rights.allow(forced):
            return None
        if (want := self._chooser.fit.want) and node.cards and node.cards.listed:
            return self._on_cards(node, node.cards, want, forced)
        return self._cover(node, forced)

    def _on_cards(
        self, node: Node, cards: Cards, want: Want, forced: list[Unit]
    ) -> list[Unit] | None:
        """Room on different cards does not add up, so each card is priced by itself."""
        suitable = cards.suitable(want)
        if len(suitable) < want.cards:
            return None
        held = (each.share for holdings in cards.held.values() for each in holdings)
        if (
            want.thousandths >= WHOLE
            and len(suitable) == len(cards.listed)
            and min(held, default=WHOLE) == WHOLE
        ):
            return self._cover(node, forced)
        tries = ((self._cover(node, forced, [(card, want)]), card) for card in suitable)
        priced = [(units, card) for units, card in tries if units is not None]
        priced.sort(key=lambda pair: price_of(flat(pair[0])))
        if len(priced) < want.cards:
            return None
        if want.cards == 1:
            return priced[0][0]
        return self._cover(node, forced, [(card, want) for _, card in priced[: want.cards]])

    def _units(self, replicas: Sequence[Replica]) -> list[Unit]:
        units = map(self._unit_of, replicas)
        return [*{unit[0]: unit for unit in units}.values()]

    def _under_quotas(self) -> list[Replica]:
        """Those whose going would free a quota that is in the way: the newest of each kind."""
        inventory, rights = self._inventory, self._rights
        selectors = {inventory.quotas.stored[each.account.name].selector for each in self._excesses}
        members = {workload for each in selectors for workload in inventory.labelled(each)}
        lower = (each for each in members if each.priority < rights.top)
        found = []
        seen = Counter[Hashable]()
        for replica in newest_first(r for each in lower for r in each.replicas.values()):
            workload = replica.workload

            kind = replica.booked, workload.priority, inventory.quotas.covering(workload)
            alike = kind, rights.group(replica), workload.spec.gang and workload
            if seen[alike] < self._most_needed(replica) and rights.reach(replica):
                seen[alike] += 1
                found.append(replica)
        return found

    def _most_needed(self, replica: Replica) -> int:
        gives = usage_of(replica.booked)
        counts = (-(-e.amount // gives[e.resource]) for e in self._excesses if e.resource in gives)
        return max(counts, default=0)

    def _gives(self, node: Node | None, unit: Unit, cards: _Cards) -> tuple[int, ...]:
        here = [each for each in unit if each.node is node]
        of_room = gives_of(here, self._needs)
        for card, _ in cards:
            holdings = (each.gpus for each in here if each.gpus and card.name in each.gpus.cards)
            of_room += (sum(holding.part_of(card) for holding in holdings),)
        if not self._excesses:
            return of_room
        accounts = self._inventory.quotas.covering(unit[0].workload)
        sizes = [usage_of(each.booked) for each in unit]
        return *of_room, *(
            sum(size.get(each.resource, 0) for size in sizes) if each.account in accounts else 0
            for each in self._excesses
        )

    def _lacking(self, node: Node | None, cards: _Cards) -> list[int]:
        if node is None or self._chooser.fit.exact or node.exact_replicas:
            of_room = [0] * len(self._needs)
        else:
            barring = barring_of(self._chooser.peers)
            held = [held_on(node, barring, name) if need else 0 for name, need in self._needs]
            of_room = [*map(sum, zip(lacking_on(node, self._needs), held, strict=True))]
        if node and node.cards:
            of_room += [want.part_of(card) - node.cards.free(card) for card, want in cards]
        return [*of_room, *(each.amount for each in self._excesses)]

    def _cover(
        self, node: Node | None, forced: list[Unit], cards: _Cards = ()
    ) -> list[Unit] | None:
        """With those that must go, the set whose highest priority is lowest."""
        rights = self._rights
        lacking = self._lacking(node, cards)
        for unit in forced:
            lacking = [a - b for a, b in zip(lacking, self._gives(node, unit, cards), strict=True)]
        if max(lacking) <= 0:
            return forced
        here = self._chooser.fleet.replicas_on[node] if node else ()
        free_to_go = {*filter(self._is_in_reach, here), *self._elsewhere}.difference(flat(forced))
        units = [u for u in self._units(newest_first(free_to_go)) if all(map(rights.reach, u))]
        items = [
            Item(self._gives(node, unit, cards), unit, rights.group(unit[0])) for unit in units
        ]
        allows = None
        if any(item.group for item in items):

            def allows(taken: list[Item]) -> bool:
                return rights.allow([*forced, *(item.replicas for item in taken)])

        least = price_of(flat(forced))[0]
        for level in sorted({max(least, unit[0].workload.priority) for unit in units}):
            below = [item for item in items if item.replicas[0].workload.priority <= level]
            if found := cheapest(tuple(lacking), below, allows):
                return [*forced, *(item.replicas for item in found)]
        return None
