"""How much a replica would raise the cost of each node, and on which cards."""

from math import isnan

import numpy as np

from placerd.model.cards import Card
from placerd.model.template import Template
from placerd.placement.tight.cost import NEVER, Cost, part_of
from placerd.placement.tight.vacancies import Room, Vacancies
from placerd.state.cards import Holding, Want
from placerd.state.columns import Array, Recent
from placerd.state.demand import Demand, Mix
from placerd.state.fleet import Fleet
from placerd.state.nodes import Node

Ask = tuple[int, int, Want | None]
"""A replica's cpu and memory, and what it wants of cards."""


def ask_of(template: Template, want: Want | None) -> Ask:
    return template.need("cpu"), template.need("memory"), want


class _Table:
    """For one ask, by vacancy. Each is worked out when a node that could be chosen has it."""

    def __init__(self, ask: Ask, cost: Cost, kinds: list[Card]) -> None:
        *needs, want = ask
        self._needs = [np.array(need, float) for need in needs]
        self._want, self._cost = want, cost
        self._parts = np.zeros(len(kinds))
        if want:
            self._parts[:] = NEVER, *[part_of(want, card) for card in kinds[1:]]
        self.rise = np.zeros(1)
        self.first = np.zeros(1, np.uint8)  # the first of the open cards that it would take
        self.stranded = np.zeros((2, 1))  # before and after

    def rises(self, numbers: Array, room: Room) -> Array:
        if more := len(room.cpu) - len(self.rise):
            self.rise = np.concatenate([self.rise, np.full(more, np.nan)])
            self.first = np.concatenate([self.first, np.zeros(more, np.uint8)])
            self.stranded = np.concatenate([self.stranded, np.zeros((2, more))], axis=1)
        rises = self.rise.take(numbers)
        if len(unknown := numbers[np.isnan(rises)]):
            self._work_out(np.array([*{*unknown.tolist()}]), room)
            rises = self.rise.take(numbers)
        return rises

    def _work_out(self, numbers: Array, room: Room) -> None:
        """Way 0 is to take nothing, and way n to take cards from the nth on."""
        count, cards = len(numbers), self._want.cards if self._want else 0
        room = room.take(numbers)
        free, kind = room.free, room.kind
        parts = self._parts.take(kind)
        fits = free >= parts
        is_way = np.empty((len(free) + 1, count), bool)
        is_way[0], is_way[1:] = True, fits
        is_way[2:] &= (free[1:] != free[:-1]) | (kind[1:] != kind[:-1])
        if cards > 1:
            order = fits.cumsum(0)
            is_way[1:] &= order <= order[-1] - (cards - 1)
        elif not cards:
            is_way[2:] = False
        ways, places = is_way.nonzero()
        costed = room.take(places)
        taking, firsts = places[count:], ways[count:] - 1
        for has, need in zip(costed, self._needs, strict=False):
            after = has[count:]
            after -= np.minimum(after, need)
        if cards > 1:
            since = order[:, taking] - order[firsts, taking]
            costed.free[:, count:] -= (parts * fits)[:, taking] * ((since >= 0) & (since < cards))
        else:
            costed.free[firsts, np.arange(count, len(ways))] -= parts[firsts, taking]
        costs, stranded = np.full(is_way.shape, np.inf), np.zeros(is_way.shape)
        costs[is_way], stranded[is_way] = self._cost.of(costed)
        rises = np.rint(costs[1:] - costs[0])  # so that near equals go by the fullest
        best, each = rises.argmin(0), places[:count]
        self.rise[numbers], self.first[numbers] = rises[best, each], best
        self.stranded[:, numbers] = stranded[0], stranded[1:][best, each]


class Rises:
    """A cache only: every answer follows from the mix and the node."""

    def __init__(self, fleet: Fleet, demand: Demand) -> None:
        self._demand = demand
        self.vacancies = Vacancies(fleet)
        self._tables: Recent[_Table] = Recent(256)
        self._basis: tuple[Mix, list[Card], int] | None = None

    def of(self, ask: Ask, rows: Array) -> Array:
        numbers = self.vacancies.refresh()[0].take(rows)
        return self._table(ask).rises(numbers, self.vacancies.room)

    def stranded(self, ask: Ask, node: Node) -> tuple[int, int]:
        """The thousandths that a typical replica could not use there, before and after."""
        table, number = self._entry(ask, node)
        return round(table.stranded.item(0, number)), round(table.stranded.item(1, number))

    def pick(self, ask: Ask, node: Node) -> Holding | None:
        """None if too few cards fit."""
        want, cards = ask[2], node.cards
        assert want
        assert cards
        table, number = self._entry(ask, node)
        rests = self.vacancies.rests[node.row][table.first.item(number) :]
        fitting = [card for rest, card in rests if rest >= part_of(want, card)][: want.cards]
        # A float may not tell a card that lacks one byte.
        if len(fitting) < want.cards or cards.free(fitting[0]) < want.part_of(fitting[0]):
            return None
        if want.cards > 1:
            fitting.sort(key=cards.listed.index)
        return want.holding(fitting)

    def _entry(self, ask: Ask, node: Node) -> tuple[_Table, int]:
        number = self.vacancies.refresh()[0].item(node.row)
        table = self._table(ask)
        if number >= len(table.rise) or isnan(table.rise.item(number)):
            table.rises(np.array([number]), self.vacancies.room)
        return table, number

    def _table(self, ask: Ask) -> _Table:
        mix, kinds, basis = self._demand.mix, self.vacancies.kinds, self._basis
        if not (basis and basis[0] is mix and basis[1] is kinds and basis[2] == len(kinds)):
            self._basis = mix, kinds, len(kinds)
            self._cost = Cost(mix, kinds)
            self._tables.clear()
        return self._tables.get(ask) or self._tables.add(ask, _Table(ask, self._cost, kinds))
