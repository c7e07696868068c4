"""Finding nodes for replicas of several roles, in a way that their order has no part in."""

from collections.abc import Hashable, Sequence

import numpy as np

from placerd.placement.choose.chooser import Chooser
from placerd.placement.plan.filler import Filler
from placerd.placement.plan.search import Effort
from placerd.placement.sizes import slots
from placerd.state.columns import Array, Mask
from placerd.state.nodes import Node

_MOST_STEPS = 2000
_MOST_SEARCHED = 64  # replicas


def by_role(chooser: Chooser, numbers: Sequence[int]) -> list[Sequence[int]]:
    spec = chooser.workload.spec
    if spec.lineup is None:
        return [numbers] if numbers else []
    groups: dict[str | None, list[int]] = {}
    for number in numbers:
        groups.setdefault(spec.of(number).role, []).append(number)
    return [*groups.values()]


def open_slots(chooser: Chooser, most: int) -> Array:
    """How many more replicas each node has room for, going by no other replica."""
    fit = chooser.fit
    is_open = fit.refresh()[0] == 0
    if chooser.home is not None:
        is_open &= chooser.home
    each: Array = slots(chooser.fleet, fit.needs, 1 if fit.exact else most) * is_open
    return each


def fill_roles(filler: Filler, numbers: Sequence[int]) -> None:
    """The role with the least to spare goes first. Failing that each other does, then a search."""
    chooser = filler.chooser
    workload, log = chooser.workload, chooser.inventory.log

    def spare(group: Sequence[int]) -> tuple[float, str | None]:
        room = open_slots(chooser.of(group[0]), len(numbers)).sum()
        return room / len(group), workload.spec.of(group[0]).role

    groups = sorted(by_role(chooser, numbers), key=spare)
    is_hopeless = not filler.make_room and any(spare(group)[0] < 1 for group in groups)
    mark, goal = log.mark(), len(workload.replicas) + len(numbers)
    uneven = None  # the first order in which all fit, if that leaves a skew
    for first in range(0 if is_hopeless else len(groups)):
        order = [groups[first], *groups[:first], *groups[first + 1 :]]
        for group in order:
            filler.fill(group)
        if len(workload.replicas) == goal:
            if filler.make_room or not any(_is_skewed(chooser, group) for group in groups):
                return
            uneven = uneven or order
        is_hopeless = filler.excess is not None
        log.undo_to(mark)
        filler.forget()
        if is_hopeless:
            break
    ordered = [number for group in groups for number in group]
    if not (uneven or is_hopeless or filler.make_room or len(ordered) > _MOST_SEARCHED):
        filler.place(ordered[0])  # for its explanation
        log.undo_to(mark)
        if _Search(filler, ordered).descend(0) and not (
            filler.ceilings and filler.ceilings.excess()
        ):
            if filler.first_placed:
                filler.first_placed.say("a search found nodes for all its roles together")
            return
        log.undo_to(mark)
        filler.forget()
    for group in uneven or groups:  # as many as fit, and the explanation of the first that does not
        filler.fill(group)


def _is_skewed(chooser: Chooser, group: Sequence[int]) -> bool:
    """A later role that may use fewer domains can crowd the one that this role took."""
    peers, replicas = chooser.of(group[0]).peers, chooser.workload.replicas
    for spread in chooser.workload.spec.spread:
        domains, by_domain, _ = peers.counts(spread.topology, spread.match)
        most = peers.most_by_skew(spread, by_domain)
        if any(by_domain[domains.number(replicas[number].node)] > most for number in group):
            return True
    return False


class _Search:
    """Depth first, trying one node of each kind."""

    def __init__(self, filler: Filler, numbers: list[int]) -> None:
        self._draft = filler.draft
        self._chooser = filler.chooser
        self._numbers = numbers
        self._steps = Effort(len(self._chooser.fleet)).steps(_MOST_STEPS)
        self._roles = [self._chooser.of(group[0]) for group in by_role(self._chooser, numbers)]
        self._dead: set[Hashable] = set()
        self._path: list[tuple[str, int]] = []

    def descend(self, depth: int) -> bool:
        if depth == len(self._numbers):
            return True
        state = tuple(sorted(self._path))
        if state in self._dead:
            return False
        number = self._numbers[depth]
        chooser = self._chooser.of(number)
        workload, log = chooser.workload, chooser.inventory.log
        untried = np.ones(len(chooser.fleet), bool)
        for _ in self._steps:
            chooser.peers.number = number
            if (node := chooser.choose(untried).node) is None:
                break
            mark = log.mark()
            self._path.append((workload.spec.of(number).role or "", node.row))
            self._draft.add(workload, number, node)
            if self.descend(depth + 1):
                return True
            self._path.pop()
            log.undo_to(mark)
            untried &= ~self._alike(node)
        self._dead.add(state)
        return False

    def _alike(self, node: Node) -> Mask:
        fleet = self._chooser.fleet
        if self._chooser.peer_checks() - {"within"} or not self._chooser.fit.is_room_only:
            return fleet.among([node])
        names = {name for role in self._roles for name, _ in role.fit.needs}
        traits = [fleet.resource(name).free[fleet.all] for name in names]
        traits += [role.fit.refresh()[0] for role in self._roles]
        if within := self._chooser.workload.spec.within:
            domains = self._chooser.inventory.domains(within)
            traits.append(domains.to_nodes(np.arange(domains.count), fleet.all))
        alike: Mask = np.logical_and.reduce([trait == trait[node.row] for trait in traits])
        return alike
