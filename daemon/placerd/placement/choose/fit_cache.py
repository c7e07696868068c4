"""The scope and fit checks and the last ranks, cached for one size of replica within one scope."""

from typing import Any

import numpy as np

from placerd.model import limits
from placerd.placement.checks import catalogue as checks
from placerd.placement.checks.cards import has_cards_for
from placerd.placement.checks.check import STEADY
from placerd.placement.checks.room import fits_when_empty
from placerd.placement.checks.site import Site
from placerd.placement.choose.scope import Scope
from placerd.placement.sizes import NO_HEADROOM, Size, checked_needs, slots
from placerd.placement.tight.rises import ask_of
from placerd.state.cards import want_of
from placerd.state.columns import Array, Derived, Mask, Rows
from placerd.state.domains import Domains
from placerd.state.fleet import TIE_BREAK_BITS
from placerd.state.nodes import Node
from placerd.state.workloads import Workload

REFUSED = 0
_PLAIN_CHECKS = {checks.EXACT, checks.UNVERIFIED, checks.ROOM}

# A node's key packs headroom, load and name into one integer, so that the best node is one argmax.
# These give its upper part for each headroom, with null last under either strategy.
SPREAD_KEYS = np.array([*range(1, NO_HEADROOM + 1), 0], np.int64) << TIE_BREAK_BITS
PACK_KEYS = np.array([*range(NO_HEADROOM, 0, -1), 0], np.int64) << TIE_BREAK_BITS
_KEYS_BY_PACKING = SPREAD_KEYS.tolist(), PACK_KEYS.tolist()

_FEW_ROWS = 28  # up to here, a Python loop costs less than the calls into NumPy


def headroom_in(key: int, node: Node) -> int | None:
    """None if it is null, or the node is refused."""
    if not (upper := key >> TIE_BREAK_BITS):
        return None
    return upper - 1 if node.policy.strategy == "spread" else NO_HEADROOM - upper


class FitCache(Derived):
    """For each node, the first check that it fails, and its key: REFUSED if it fails any."""

    def __init__(self, site: Site, scope: Scope, workload: Workload) -> None:
        super().__init__(site.fleet.nodes, site.fleet.changed)
        self._fleet = site.fleet
        self.scope = scope
        self.needs = workload.spec.needs
        self.exact = workload.spec.exact
        self.want = want_of(self.needs, workload.spec.gpu)
        self.template = workload.spec.template
        self.ask = ask_of(self.template, self.want)
        self._checks = checks.asked(checks.FIT_CHECKS, site, workload)
        self.inputs = scope.inputs | checks.inputs_of(self._checks)
        others = [pair for pair in self._checks if checks.CODES[pair[0]] not in _PLAIN_CHECKS]
        self.is_room_only = not others
        # Whether more than a new description or more room can make a node eligible.
        others = [pair for pair in others if checks.CODES[pair[0]] != checks.CARDS]
        self.is_volatile = not scope.inputs | checks.inputs_of(others) <= STEADY
        self._names = checks.NAMES | {
            code: name
            for check, what in self._checks
            for code, name in enumerate(check.parts(what), checks.CODES[check])
        }
        self._size = Size(self.needs, self.exact)
        self.checked = dict(checked_needs(self.needs))
        self.needs_disk = self.checked["disk"] > 0
        self._tie_breaks: Array | None = None
        self._cells: tuple[Any, ...] = ()
        self._described_position = -1
        self._is_narrow = True
        self._refused: dict[int, int] | None = None  # until a node's first failed check changes
        self._slots = -1, 0
        self._viable: dict[str, tuple[int, object, Mask]] = {}

    def refresh(self) -> tuple[Array, ...]:
        fleet = self._fleet
        if (tie_breaks := fleet.tie_breaks()) is not self._tie_breaks:
            self._tie_breaks = tie_breaks
            self.forget()
        position = self.log.position
        if position == self._position:
            return self.columns
        changed = self.log.since(self._position)
        if changed and self.want and len(changed) < _FEW_ROWS**2:  # cards fill one node at a time
            changed = [*{*changed}]
        if not (changed and len(changed) <= _FEW_ROWS and self._only_room_changed()):
            self._cells = ()
            self._refused = None
            self.catch_up(changed)
            self._described_position = fleet.described.position
        elif len(self._size.ranked) == 2 and not self.want:
            self._judge_rows_by_cpu_and_memory(changed)
        else:
            self._judge_rows(changed)
        self._position = position
        return self.columns

    def best(self) -> tuple[int, int, dict[int, int]]:
        """The row with the highest key, that key, and how many nodes each check refused."""
        reason, keys = self.refresh()
        if self._refused is None:
            self._refused = checks.counted(reason)
        row = int(keys.argmax())
        return row, keys.item(row), self._refused

    @property
    def keys(self) -> Array:
        return self.columns[1]

    @property
    def reason(self) -> Array:
        return self.columns[0]

    @property
    def checks_only_room(self) -> bool:
        """Whether, until a node is described anew, no other check can change its answer."""
        fleet = self._fleet
        applying = [checks.CODES[c] for c, what in self._checks if c.applies(fleet, what)]
        of_room = [checks.ROOM, checks.CARDS] if self.want else [checks.ROOM]
        return applying == of_room and self.scope.log is fleet.described

    def _only_room_changed(self) -> bool:
        """Whether room for the ranked resources is all that there is to judge again."""
        fleet = self._fleet
        if self._described_position != fleet.described.position:
            return False
        if not self._cells:
            if not self.checks_only_room:
                return False
            self._cells = self._take_cells()
            self._is_narrow = bool(self.scope.first_failed.any())
        return self.needs_disk or not fleet.disk.overdrawn

    def _take_cells(self) -> tuple[Any, ...]:
        fleet = self._fleet
        columns = (*self.columns, self.scope.first_failed, fleet.packs, fleet.tie_breaks())
        resources = [
            (check, need, *fleet.resource(name).cells)
            for check, (name, need) in enumerate(self.checked.items(), checks.ROOM)
            if need or name != "disk"
        ]
        return (*(column.data for column in columns), resources)

    def _judge_rows(self, rows: list[int]) -> None:
        """What `compute` gives, one row at a time."""
        reasons, keys, first_failed, packs, tie_breaks, resources = self._cells
        want, nodes = self.want, self._fleet.nodes
        for row in rows:
            reason, least = first_failed[row], NO_HEADROOM
            for check, need, room, free, allocatable in resources:
                if room[row] < need:
                    reason = reason or check
                    break
                left = (free[row] - need) * 1000 // allocatable[row]
                if left < least:
                    least = left
            if want and not (reason or has_cards_for(nodes[row], want)):
                reason = checks.CARDS
            if reasons[row] != reason:
                reasons[row] = reason
                self._refused = None
            keys[row] = REFUSED if reason else _KEYS_BY_PACKING[packs[row]][least] + tie_breaks[row]

    def _judge_rows_by_cpu_and_memory(self, rows: list[int]) -> None:
        """The usual case, and a fifth of a decision's time: every size sees every booking."""
        reasons, keys, first_failed = self._cells[:3]
        cpu = self.checked["cpu"]
        memory = self.checked["memory"]
        cpu_permille = cpu * 1000
        memory_permille = memory * 1000
        vitals, read = self._fleet.vitals, self._fleet.keep_vitals
        by_packing, null = _KEYS_BY_PACKING, NO_HEADROOM
        if self._is_narrow:  # only a new description can bring a node into scope
            rows = [row for row in rows if not first_failed[row]]
        may_be_refused = self._refused is None or bool(self._refused)
        for row in rows:
            cpu_room, cpu_free, cpus, room, free, whole, packs, tie_break = vitals[row] or read(row)
            if cpu_room < cpu or room < memory:
                may_be_refused = True
                reasons[row] = checks.ROOM if cpu_room < cpu else checks.ROOM + 1
                keys[row] = REFUSED
                self._refused = None
                continue
            least = (cpu_free - cpu_permille) // cpus
            if (left := (free - memory_permille) // whole) < least:
                least = left
            if may_be_refused and reasons[row]:
                reasons[row] = 0
                self._refused = None
            keys[row] = by_packing[packs][least if least < null else null] + tie_break

    def compute(self, rows: Rows) -> tuple[Array, ...]:
        fleet = self._fleet
        reason = self.scope.first_failed[rows].copy()
        for check, fails in self.failures(rows):
            if np.count_nonzero(fails):
                reason = checks.with_failures(reason, check, fails)
        left = self._size.headroom(fleet, rows)
        key = SPREAD_KEYS.take(left, mode="clip")
        if fleet.traits().packs:
            key = np.where(fleet.packs[rows], PACK_KEYS.take(left, mode="clip"), key)
        key += fleet.tie_breaks()[rows]
        if np.count_nonzero(reason):
            key *= np.logical_not(reason)
        return reason, key

    def failures(self, rows: Rows) -> list[tuple[int, Mask]]:
        """Each fit check that can refuse a node, in order, and the rows that it does."""
        fleet = self._fleet
        return [
            (code, fails)
            for check, what in self._checks
            if check.applies(fleet, what)
            for code, fails in enumerate(check.refuses(fleet, what, rows), checks.CODES[check])
            if fails is not None
        ]

    @property
    def any_unverified(self) -> bool:
        traits = self._fleet.traits()
        return traits.lacks_cpu_or_memory or (self.needs_disk and traits.lacks_disk)

    def viable(self, domains: Domains) -> Mask:
        """The domains with a node that is in scope and would fit the replica if empty."""
        known = self._viable.get(domains.topology)
        # Domains are numbered anew when their column is made again, and then have new names.
        if known and known[0] == self.scope.log.position and known[1] is domains.names:
            return known[2]
        fits = fits_when_empty(self._fleet, self.needs, self.exact, self._fleet.all)
        viable: Mask = domains.sums((self.scope.failed == 0) & fits) > 0
        viable[0] = False
        self._viable[domains.topology] = self.scope.log.position, domains.names, viable
        return viable

    def slots(self) -> int:
        """No fewer than how many more replicas the fleet has room for, up to a request's most."""
        position, count = self._slots
        if position != self.log.position:
            each = slots(self._fleet, self.needs, 1 if self.exact else limits.REPLICAS)
            count = int(each[self.refresh()[0] == 0].sum())
            self._slots = self.log.position, count
        return count

    def check_name(self, code: int) -> str:
        return self._names[code]
