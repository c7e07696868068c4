"""Booking a set of replicas: in the domain that `within` picks, and role by role."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from placerd.model import limits
from placerd.placement.checks.room import fits_when_empty
from placerd.placement.plan.filler import Filler
from placerd.placement.plan.prices import FREE, Price, price_of
from placerd.placement.plan.roles import by_role, fill_roles, open_slots
from placerd.state.columns import Array
from placerd.state.domains import Domains
from placerd.state.fleet import BOUNDLESS
from placerd.state.undo import Kind

_MOST_DOMAINS_TO_EVICT_IN = 8
_LEAST_COST = 8  # of trying one domain, in replicas


def arrange(filler: Filler, numbers: Sequence[int], fewest: int) -> None:
    """Book as many of these as fit. Fewer than `fewest` are of no use."""
    workload = filler.chooser.workload
    is_one_eviction = filler.make_room and len(numbers) == 1  # its victims pick the domain
    if workload.spec.within and numbers and not (workload.replicas or is_one_eviction):
        _fill_a_domain(filler, numbers, fewest)
    else:
        _fill(filler, numbers, fewest)


def _fill(filler: Filler, numbers: Sequence[int], fewest: int) -> None:
    if filler.chooser.workload.spec.roles and numbers:
        fill_roles(filler, numbers)
    else:
        filler.fill(numbers, fewest)


def _fill_a_domain(filler: Filler, numbers: Sequence[int], fewest: int) -> None:
    chooser = filler.chooser
    inventory, workload = chooser.inventory, chooser.workload
    domains = inventory.domains(workload.spec.within or "")
    mark = inventory.log.mark()

    def fill(domain: int | None) -> tuple[int, Price]:
        """How it went, the least being the best: by replicas, then by victims."""
        inventory.log.undo_to(mark)
        filler.forget()
        is_home = np.arange(domains.count) == domain
        chooser.home = None if domain is None else domains.to_nodes(is_home, chooser.fleet.all)
        _fill(filler, numbers, fewest)
        chooser.home = None
        victims = [r for kind, r, _, _ in inventory.log.changes[mark:] if kind is Kind.EVICTION]
        return -len(workload.replicas), price_of(victims)

    tried: dict[int, tuple[int, Price]] = {}
    effort = limits.SEARCH_STEPS
    for domain, could_take in _in_order(filler, domains, numbers):
        is_beaten = bool(tried) and could_take <= -min(tried.values())[0]
        if not filler.make_room and (effort < 0 or is_beaten or (tried and could_take < fewest)):
            break
        tried[domain] = fill(domain)
        is_done = len(workload.replicas) == len(numbers) and tried[domain][1] == FREE
        if is_done or (filler.excess and not filler.make_room and len(workload.replicas) >= fewest):
            return
        effort -= max(len(workload.replicas), _LEAST_COST)
    best = min(tried, key=tried.__getitem__, default=None)
    if best is None or best != next(reversed(tried)):
        fill(best)


def _in_order(filler: Filler, domains: Domains, numbers: Sequence[int]) -> list[tuple[int, int]]:
    """Domains, each with the most that it could take. Of those that take all, the fullest first."""
    chooser = filler.chooser
    fleet = chooser.fleet
    could_take = np.zeros(domains.count, np.int64)
    could_ever = np.ones(domains.count, bool)
    is_usable = np.zeros(len(fleet), bool)
    needs = Counter[str]()
    for group in by_role(chooser, numbers):
        role = chooser.of(group[0])
        fit = role.fit
        could_take += np.minimum(domains.sums(open_slots(role, len(group))), len(group))
        in_scope = (fit.scope.failed == 0) & fits_when_empty(fleet, fit.needs, fit.exact, fleet.all)
        could_ever &= domains.sums(_slots_when_empty(filler, fit.needs) * in_scope) >= len(group)
        is_usable |= fit.scope.failed == 0
        needs.update({name: need * len(group) for name, need in fit.needs})
    by_node = domains.to_nodes(np.arange(domains.count), fleet.all)
    left = []  # of each resource, in multiples of what is needed
    for name, need in needs.items():
        free = fleet.resource(name).free[fleet.all]
        known = np.where(free == BOUNDLESS, 0, np.maximum(free, 0)) * is_usable
        left.append(np.bincount(by_node, known, domains.count) / need)
    least, total = (np.min(left, 0), np.sum(left, 0)) if left else (could_take, could_take)
    candidates = np.flatnonzero(could_ever if filler.make_room else could_take).tolist()

    def rank(domain: int) -> tuple[int, float, float, str]:
        is_short = could_take[domain] < len(numbers)
        name = fleet.nodes[domain - 1].name if domains.is_per_node else domains.names[domain]
        return (
            -could_take[domain],
            least[domain] * (-1 if is_short else 1),
            total[domain],
            name or "",
        )

    order = sorted(filter(None, candidates), key=rank)
    order = order[:_MOST_DOMAINS_TO_EVICT_IN] if filler.make_room else order
    return [(domain, could_take.item(domain)) for domain in order]


def _slots_when_empty(filler: Filler, needs: Sequence[tuple[str, int]]) -> Array:
    fleet = filler.chooser.fleet
    count = np.full(len(fleet), limits.REPLICAS)
    for name, need in needs:
        resource = fleet.resource(name)
        is_known = resource.capacity[fleet.all] != BOUNDLESS
        np.minimum(count, resource.allocatable[fleet.all] // need, out=count, where=is_known)
    at_least_one: Array = np.maximum(count, 1)
    return at_least_one
