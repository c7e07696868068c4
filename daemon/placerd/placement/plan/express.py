"""Booking a new workload of one replica, where no rank but headroom tells the nodes apart.

Most requests are such. This gives what `request.place` would, from the same checks and caches, and
leaves to it whatever does not simply fit.
"""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from placerd.model.quantities import Amounts
from placerd.placement.checks import catalogue as checks
from placerd.placement.checks.peer_view import Peers
from placerd.placement.checks.peers import PEER_CHECKS
from placerd.placement.choose.board import Board, Slot
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.chooser import Chooser
from placerd.placement.choose.fit_cache import FitCache, headroom_in
from placerd.placement.choose.shares import Shares
from placerd.placement.plan.ceilings import Ceilings, above_max_priority
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.spelling import is_on_no_node
from placerd.placement.sizes import ranked_needs
from placerd.state.columns import Array
from placerd.state.quotas import usage_of
from placerd.state.workloads import Replica, Workload

_MOST_SIZES = 2048
_MOST_FITS = 128
_LATELY = 256  # changes to the fleet
_PEER_CHECKS = [(check.asks, check.refuses, checks.CODES[check]) for check in PEER_CHECKS]


class Size:
    """One size of replica, within one scope."""

    __slots__ = ("amounts", "asked_at", "fit", "is_usual", "resources", "slot", "text")

    def __init__(self, needs: Amounts) -> None:
        self.resources, self.amounts = zip(*ranked_needs(needs), strict=False)
        self.is_usual = len(needs) == len(self.resources) == 2  # cpu and memory
        self.asked_at: int | None = None  # in the fleet's log of changes
        self.fit: FitCache | None = None  # once it is known that only headroom ranks it
        self.slot: Slot | None = None
        self.text = b""  # filled in by whoever writes the answers


class _Scope:
    """It has a board, and under `spread` shares, once a size is found that they can judge."""

    __slots__ = ("board", "check_name", "shares", "sizes")

    def __init__(self) -> None:
        self.sizes: dict[Amounts, Size] = {}
        self.board: Board | None = None
        self.shares: Shares | None = None
        self.check_name: Callable[[int], str] = str


Booked = tuple[Replica, Size, int, dict[int, int], Callable[[int], str], int, list[int]]
"""A replica, its size and its headroom; how many nodes each check refused, and the checks' names;
and its node's load and use of each of the size's resources, before it came."""

_Asked = list[tuple[Any, Any, int]]


class Express:
    def __init__(self, inventory: CachedInventory) -> None:
        self._inventory = inventory
        self._fleet = inventory.fleet
        self._scopes: dict[Hashable, _Scope] = {}
        self._version: object = None
        self._sizes = self._fits = 0
        self._is_open = False

    def is_open(self) -> bool:
        """Ask before each run of bookings."""
        inventory, fleet = self._inventory, self._fleet
        traits = fleet.traits()
        members = len(fleet.nodes), fleet.removals
        version = inventory.settings_changed, members, traits, fleet.exact_replicas > 0
        if version != self._version or self._sizes > _MOST_SIZES or self._fits > _MOST_FITS:
            self._version = version
            self._scopes.clear()
            self._sizes = self._fits = 0
            is_plain = "default" not in inventory.profiles and not traits.is_tight
            self._is_open = is_plain and bool(fleet.nodes)
        return self._is_open

    def book(self, draft: Draft, ask: Workload) -> Booked | None:
        """For a spec that `is_usual`. After None, the caller undoes what has changed."""
        inventory, fleet, spec = self._inventory, self._fleet, ask.spec
        if inventory.quotas.stored and (
            above_max_priority(inventory, ask)
            or Ceilings(inventory, ask).excess(usage_of(spec.needs))
        ):
            return None
        for topology in spec.template.constraints.topologies:
            if is_on_no_node(fleet, topology):
                return None
        inventory.put_workload(ask.name, ask)
        is_shared = not (inventory.rules.stored or inventory.pools.any_reserves)
        key = spec.selector if is_shared else inventory.scope_key(ask)
        scope = self._scopes.get(key) or self._scopes.setdefault(key, _Scope())
        if (size := scope.sizes.get(spec.needs)) is None:
            size = scope.sizes[spec.needs] = Size(spec.needs)
            self._sizes += 1
        asked: _Asked = []
        for asks, refuses, code in _PEER_CHECKS:
            if (what := asks(inventory, ask)) is not None:
                asked.append((refuses, what, code))
        if not (size.slot or asked) and (found := self._in_one_pass(scope, size)):
            row, headroom, refused = found
            node, check_name = fleet.nodes[row], scope.check_name
        elif fit := size.fit or self._fit(scope, size, ask):
            if scope.board and (slot := size.slot):
                row, refused = scope.board.best(slot)
                reason, keys = slot.reason, slot.key
            else:
                row, refused = fit.best()
                reason, keys = fit.columns
            if asked:
                peers = Peers(inventory, ask, fit.viable)
                row, refused, keys = _among_peers(peers, asked, row, refused, reason, keys)
            node, check_name = fleet.nodes[row], fit.check_name
            if (left := headroom_in(keys.item(row), node)) is None:
                return None
            headroom = left
        else:
            return None
        load = node.load
        if size.is_usual:
            in_use = [node.used.get("cpu", 0), node.used.get("memory", 0)]
        else:
            in_use = [*map(node.in_use, size.resources)]
        return draft.add(ask, 0, node), size, headroom, refused, check_name, load, in_use

    def _in_one_pass(self, scope: _Scope, size: Size) -> tuple[int, int, dict[int, int]] | None:
        """For a size that has not been asked for lately, or that the board has no room for."""
        position, asked_at = self._fleet.changed.position, size.asked_at
        size.asked_at = position
        is_rare = size.fit or asked_at is None or position - asked_at > _LATELY
        if is_rare and scope.shares and size.is_usual and not self._fleet.disk.overdrawn:
            return scope.shares.best(*size.amounts)
        return None

    def _fit(self, scope: _Scope, size: Size, ask: Workload) -> FitCache | None:
        chooser = Chooser(self._inventory, ask)
        fit = chooser.fit
        if chooser.ranks() or fit.want:
            return None
        size.fit = fit
        self._fits += 1
        if size.is_usual and fit.checks_only_room:
            if scope.board is None:
                scope.board = Board(self._fleet, fit.scope)
                scope.check_name = fit.check_name
                if not self._fleet.traits().packs:
                    scope.shares = Shares(self._fleet, fit.scope)
            size.slot = scope.board.add(fit)
        return fit


def _among_peers(
    peers: Peers, asked: _Asked, row: int, refused: dict[int, int], reason: Array, keys: Array
) -> tuple[int, dict[int, int], Array]:
    """The best row, the counts and the keys, once the checks of other replicas are laid over."""
    rows = slice(0, len(keys))
    masks = [(code, mask) for refuses, what, code in asked for mask in refuses(peers, what, rows)]
    if len(masks) == 1 and not refused:
        code, reason = masks[0]
        refused = {code: count} if (count := int(np.count_nonzero(reason))) else refused
    elif masks:
        for code, fails in masks:
            reason = checks.with_failures(reason, code, fails)
        refused = checks.counted(reason)
    if reason[row]:
        keys = keys * np.logical_not(reason)
        row = int(keys.argmax())
    return row, refused, keys
