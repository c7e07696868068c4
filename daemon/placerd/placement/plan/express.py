"""Booking a new workload of one replica, where no rank but headroom tells the nodes apart.

Most requests are such. This gives what `request.place` would, from the same checks and caches, and
leaves to it whatever does not simply fit.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator

from placerd.model.quantities import Amounts
from placerd.placement.choose.board import Board, Slot
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.chooser import Chooser
from placerd.placement.choose.fit_cache import FitCache, headroom_in
from placerd.placement.choose.overlay import Overlay, asked_of
from placerd.placement.choose.shares import Shares
from placerd.placement.plan.ceilings import Ceilings, above_max_priority, surely_allowed
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.spelling import is_on_no_node
from placerd.placement.sizes import ranked_needs
from placerd.state.quotas import usage_of
from placerd.state.workloads import Replica, Workload

_MOST_SIZES = 2048
_MOST_FITS = 128
_LATELY = 256  # changes to the fleet


class Size:
    """One size of replica, within one scope."""

    __slots__ = (
        "amounts",
        "asked_at",
        "findings",
        "fit",
        "is_usual",
        "overlay",
        "resources",
        "slot",
        "text",
    )
    overlay: Overlay  # comes with `fit`

    def __init__(self, needs: Amounts) -> None:
        self.is_usual = len(needs) == 2 and needs[1][0] == "memory"  # and so cpu
        self.resources: tuple[str, ...] = "cpu", "memory"
        if self.is_usual:
            self.amounts: tuple[int, ...] = needs[0][1], needs[1][1]
        else:
            self.resources, self.amounts = zip(*ranked_needs(needs), strict=False)
        self.asked_at: int | None = None  # in the fleet's log of changes
        self.fit: FitCache | None = None  # once it is known that only headroom ranks it
        self.slot: Slot | None = None
        # These are filled in by whoever writes the answers.
        self.text = b""
        self.findings: dict[Hashable, tuple[int, bytes]] = {}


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


class Express:
    def __init__(self, inventory: CachedInventory) -> None:
        self.reach = 0  # how many requests are worth sizing before the first is booked
        self._inventory = inventory
        self._fleet = inventory.fleet
        self._scopes: dict[Hashable, _Scope] = {}
        self._version: object = None
        self._sizes = self._fits = 0
        self._is_open = False

    def is_open(self) -> bool:
        """Ask before a run of bookings, and again after any other change."""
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
        inventory.add_workload(ask)
        key = spec.selector if self._shares_scopes() else inventory.scope_key(ask)
        scope = self._scopes.get(key) or self._scopes.setdefault(key, _Scope())
        size = scope.sizes.get(spec.needs) or self._new_size(scope, spec.needs)
        asked = asked_of(inventory, ask)
        if not (size.slot or asked) and (found := self._in_one_pass(scope, size)):
            row, headroom, refused = found
            node, check_name = fleet.nodes[row], scope.check_name
        elif fit := size.fit or self._fit(scope, size, ask):
            best = scope.board.best(size.slot) if scope.board and size.slot else fit.best()
            row, top, refused = size.overlay.best(ask, asked, best) if asked else best
            node, check_name = fleet.nodes[row], fit.check_name
            if (left := headroom_in(top, node)) is None:
                return None
            headroom = left
        else:
            return None
        load = node.load
        if size.is_usual:
            in_use = [node.used.get("cpu", 0), node.used.get("memory", 0)]
            replica = draft.add_usual(ask, node)
        else:
            in_use = [*map(node.in_use, size.resources)]
            replica = draft.add(ask, 0, node)
        return replica, size, headroom, refused, check_name, load, in_use

    def book_unconcerned(self, draft: Draft, asks: Iterable[Workload]) -> list[Booked]:
        """As `book`, for the first of these that compete for nothing but cpu and memory.

        All are sized, then placed and then indexed: the interpreter runs three short loops a
        fifth faster than one long one.
        """
        run: list[Booked] = []
        if self._inventory.quotas.stored:
            asks = surely_allowed(self._inventory, asks)
        if self._shares_scopes():
            draft.add_newcomers(self._chosen([*self._sized(asks)], run))
        return run

    def _shares_scopes(self) -> bool:
        """Whether a selector alone says which nodes a workload may use."""
        return not (self._inventory.rules.stored or self._inventory.pools.any_reserves)

    def _sized(self, asks: Iterable[Workload]) -> Iterator[tuple[Workload, _Scope, Size]]:
        for ask in asks:
            spec = ask.spec
            scope = self._scopes.get(spec.selector)
            if not scope or spec.affinity or spec.spread or asked_of(self._inventory, ask):
                return
            size = scope.sizes.get(spec.needs) or self._new_size(scope, spec.needs)
            if not (size.slot or (size.is_usual and scope.shares)):
                return
            yield ask, scope, size

    def _chosen(
        self, sized: list[tuple[Workload, _Scope, Size]], run: list[Booked]
    ) -> Iterator[Replica]:
        nodes, now_ms = self._fleet.nodes, self._inventory.now_ms
        for ask, scope, size in sized:
            if size.slot and scope.board:
                row, key, refused = scope.board.best(size.slot)
                if (headroom := headroom_in(key, nodes[row])) is None:
                    return
            elif found := self._in_one_pass(scope, size):
                row, headroom, refused = found
            else:
                return
            node = nodes[row]
            replica = Replica(ask, 0, node, ask.spec.template, now_ms)
            in_use = [node.used.get("cpu", 0), node.used.get("memory", 0)]
            run.append((replica, size, headroom, refused, scope.check_name, node.load, in_use))
            yield replica

    def _new_size(self, scope: _Scope, needs: Amounts) -> Size:
        size = scope.sizes[needs] = Size(needs)
        self._sizes += 1
        return size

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
        size.overlay = Overlay(self._inventory, fit, size.slot or fit)
        return fit
