"""Whether a draft's result is worse than what was there before it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from placerd.model.expressions import Spread, matches
from placerd.placement.checks import catalogue as checks
from placerd.placement.checks.peer_view import Peers
from placerd.placement.checks.spread import excess, skew_excess
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.plan.breaches import peer_breaches
from placerd.state.neighbours import bound_near, spreads_over, will_follow_drain
from placerd.state.nodes import Node
from placerd.state.workloads import Replica, Workload


class Step(NamedTuple):
    """One replica before and after a plan. None is one that did not or does not exist."""

    workload: Workload
    number: int
    former: Replica | None
    replica: Replica | None

    @staticmethod
    def in_place(replica: Replica) -> "Step":
        """Of a replica that has failed and keeps its place, or has ceased to."""
        return Step(replica.workload, replica.number, replica, replica)

    @property
    def is_stop(self) -> bool:
        was_stopped = self.former is None or self.former.status.is_stopped
        return not was_stopped and self.replica is not None and self.replica.status.is_stopped

    @property
    def arrival(self) -> Replica | None:
        """The replica, if it is on a node on which it was not."""
        has_stayed = self.former and self.replica and self.former.node is self.replica.node
        return None if has_stayed else self.replica


class _Moved(NamedTuple):
    former: Replica
    replica: Replica


_SPLITS = checks.TOGETHER, checks.WITHIN
_Suspects = dict[Workload, set[int]]
_Fault = tuple[str, int, int, int]  # a workload, a replica, a check, and which of its entries


def worsening(
    inventory: CachedInventory,
    steps: Sequence[Step],
    as_before: Callable[[], AbstractContextManager[None]],
    may_strand: Collection[Replica],
) -> str | None:
    return (
        _unfit_arrival(inventory, steps)
        or _new_breach(inventory, steps, as_before, may_strand)
        or _strayed_spread(inventory, steps)
    )


def _unfit_arrival(inventory: CachedInventory, steps: Sequence[Step]) -> str | None:
    """Each node must take its arrivals with all else that is now booked on it."""
    arrivals = {(r.kind, r.node): r for step in steps if (r := step.arrival)}
    for (_, node), replica in arrivals.items():
        fit = inventory.fit(replica.as_ask())
        with inventory.log.trial():
            inventory.unbook(replica)
            code = fit.refresh()[0].item(node.row)
        if code:
            return f"{node.name} would fail {fit.check_name(code)} for {replica.workload.name}"
    return None


def _new_breach(
    inventory: CachedInventory,
    steps: Sequence[Step],
    as_before: Callable[[], AbstractContextManager[None]],
    may_strand: Collection[Replica],
) -> str | None:
    suspects = _suspects(inventory, steps, may_strand)
    arrivals: _Suspects = {}
    for step in steps:
        if step.arrival:
            arrivals.setdefault(step.workload, set()).add(step.number)
    if not (faults := _faults(inventory, suspects, arrivals)):
        return None
    with as_before():
        old = _faults(inventory, suspects, {})
    # One that moves may leave its group split, as it was. It must pass every other check.
    moved = {(step.workload.name, step.number) for step in steps if step.arrival}
    faults -= {fault for fault in old if fault[:2] not in moved or fault[2] in _SPLITS}
    if not faults:
        return None
    name, number, code, _ = min(faults)
    node = inventory.workloads[name].replicas[number].node
    check = checks.BY_CODE[code]
    return f"replica {number} of {name} on {node.name} would fail {check.name}: {check.meaning}"


def _suspects(
    inventory: CachedInventory, steps: Sequence[Step], may_strand: Collection[Replica]
) -> _Suspects:
    """The replicas that moved, and those bound to them where they were and where they are."""
    suspects: _Suspects = {}
    touched: dict[Workload, set[Node]] = {}
    for workload, number, former, replica in steps:
        nodes = touched.setdefault(workload, set())
        if former and former not in may_strand:
            nodes.add(former.node)
        if replica:
            nodes.add(replica.node)
            suspects.setdefault(workload, set()).add(number)
    for workload, nodes in touched.items():
        for other in bound_near(inventory, workload.name, workload.labels, nodes):
            if not will_follow_drain(other):
                suspects.setdefault(other.workload, set()).add(other.number)
    return suspects


def _faults(inventory: CachedInventory, suspects: _Suspects, arrivals: _Suspects) -> set[_Fault]:
    faults = set()
    for workload, numbers in suspects.items():
        replicas = [workload.replicas[n] for n in numbers if n in workload.replicas]
        arrived = arrivals.get(workload, ())
        for replica, code, entry in peer_breaches(inventory, workload, replicas, True, arrived):
            faults.add((workload.name, replica.number, code, entry))
    return faults


def _strayed_spread(inventory: CachedInventory, steps: Sequence[Step]) -> str | None:
    """Removals are not judged: a replica that cannot run is not kept for a spread's sake."""
    moves: dict[Workload, list[_Moved]] = {}
    for step in steps:
        if step.former and (replica := step.arrival):
            moves.setdefault(step.workload, []).append(_Moved(step.former, replica))
    strayed = [
        (owner.name, spread.topology)
        for owner, spread in _spreads_over(inventory, moves)
        if _has_strayed(Peers(inventory, owner), spread, moves)
    ]
    if not strayed:
        return None
    name, topology = min(strayed)
    return f"the spread of {name} over {topology} would be further from its limits"


def _spreads_over(
    inventory: CachedInventory, moved: Collection[Workload]
) -> Iterator[tuple[Workload, Spread]]:
    for workload in moved:
        yield from ((workload, spread) for spread in workload.spec.spread)
        yield from spreads_over(inventory, workload)


def _has_strayed(peers: Peers, spread: Spread, moves: dict[Workload, list[_Moved]]) -> bool:
    match = spread.match
    domains, after, _ = peers.counts(spread.topology, match)
    before = after.copy()
    entered: list[tuple[int, Replica]] = []
    for workload, moved in moves.items():
        if workload is peers.workload if match is None else matches(match, workload.labels):
            for former, replica in moved:
                origin = domains.number(former.node)
                destination = domains.number(replica.node)
                before[origin] += 1
                before[destination] -= 1
                if destination not in (0, origin):
                    entered.append((destination, replica))
    if skew_excess(peers, spread, after).is_worse_than(skew_excess(peers, spread, before)):
        return True
    if spread.max is None:
        return False
    if excess(after, spread.max).is_worse_than(excess(before, spread.max)):
        return True
    old_ends: dict[int, set[Replica | None]] = {}
    for old_end in peers.old_ends(match):
        old_ends.setdefault(domains.number(old_end.node), set()).add(old_end)
    for domain, replica in entered:
        own = replica.workload.old_ends.get(replica.number)
        others = old_ends.get(domain, set()) - {own}
        # While both ends run, an excess that moves with a replica is there twice.
        if (own or others) and after[domain] + len(others) > spread.max:
            return True
    return False
