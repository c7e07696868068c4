"""The explanation of one choice: how many nodes each check refused, the closest ones, and why."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from placerd.model.outputs.parts import (
    Considered,
    Dimension,
    Findings,
)
from placerd.model.policy import Policy, Strategy
from placerd.model.quantities import BASIC, GPU, plain, plain_of
from placerd.model.wording import UNTIMED, counted, listed
from placerd.model.words import Reason
from placerd.placement.checks import catalogue as checks
from placerd.placement.checks.cards import lack
from placerd.placement.checks.reserved import barring_of
from placerd.placement.choose.chooser import Choice, Chooser
from placerd.placement.choose.fit_cache import FitCache
from placerd.placement.choose.shortage import shortage
from placerd.state.columns import Array
from placerd.state.nodes import Node


class Explanation:
    """Taken before the replica is booked. The usual one is put into words only when it is read."""

    __slots__ = (
        "_chooser",
        "_in_use",
        "_load",
        "_merits",
        "_node",
        "_nodes",
        "_refused",
        "_stranded",
        "_told",
        "rejection_label",
    )

    def __init__(self, chooser: Chooser, choice: Choice, explain: int) -> None:
        self._chooser = chooser
        self._node = node = choice.node
        self._nodes = len(choice.reason)
        self._refused = checks.counted(choice.reason)
        self._told: tuple[str, Findings] | None = None
        self.rejection_label = ""
        if node is None:
            fit = chooser.fit
            findings = _fields(fit, self._refused, self._nodes, chooser.inventory.policy, [])
            why = _why_none(findings["rejected"], findings["eligible"])
            if checks.RESERVED in self._refused:
                why += f"; room is held for {_holders(chooser, choice)}"
            self._told = why, findings
            self.rejection_label = metric_label(chooser, max(self._refused, default=0))
        else:
            self._merits = choice.merits
            self._in_use = _in_use(chooser.fit, node)
            self._load = node.load
            self._stranded = None
            if node.cards and node.policy.strategy == "tight" and chooser.inventory.ranks_tightly:
                self._stranded = chooser.inventory.rises.stranded(chooser.fit.ask, node)
        if node is None or explain != 1:
            considered = self._best(choice, explain) if node else []
            considered += self._nearest_misses(choice, explain - len(considered))
            self.findings["considered"] = considered

    @property
    def why(self) -> str:
        return (self._told or self.tell())[0]

    @property
    def findings(self) -> Findings:
        return (self._told or self.tell())[1]

    def say(self, why: str) -> None:
        self._told = why, self.findings

    def tell(self) -> tuple[str, Findings]:
        if self._told:
            return self._told
        node = self._node
        assert node
        fit = self._chooser.fit
        chosen = _detail(fit, node, self._in_use, self._load)
        findings = _fields(fit, self._refused, self._nodes, node.policy, [chosen])
        why = _why_chosen(node, self._merits, findings["eligible"], chosen["headroom_permille"])
        if self._stranded:
            why += _what_it_strands(*self._stranded)
        self._told = why, findings
        return self._told

    def _best(self, choice: Choice, count: int) -> list[Considered]:
        if not count:
            return []
        rows, nodes = np.flatnonzero(choice.reason == 0), self._chooser.fleet.nodes
        scores = [rank.score(rows) for rank in self._chooser.ranks()]
        is_chosen = rows == (choice.node.row if choice.node else -1)
        order = np.lexsort([choice.key[rows], *reversed(scores), is_chosen])[::-1]
        return [self._detail(nodes[row], checks.ELIGIBLE) for row in rows[order[:count]].tolist()]

    def _nearest_misses(self, choice: Choice, count: int) -> list[Considered]:
        """By latest check, then smallest shortfall, then name."""
        fleet, details = self._chooser.fleet, list[Considered]()
        for check in reversed(self._refused):
            if len(details) == count:
                break
            rows = (choice.reason == check).nonzero()[0]
            closeness = [fleet.name_order()[rows]]
            if checks.is_resource(check):
                closeness.append(-self._room(check, rows))
            for row in rows[_least(closeness, count - len(details))].tolist():
                details.append(self._detail(fleet.nodes[row], check))
        return details

    def _room(self, check: int, rows: Array) -> Array:
        fleet, name = self._chooser.fleet, self._chooser.fit.check_name(check)
        resource = fleet.resource(name)
        room: Array = resource.room[rows]
        if resource.overdrawn:  # the column does not say by how much
            for place in np.flatnonzero(room < 0).tolist():
                room[place] = max(fleet.nodes[rows[place]].free(name) or 0, -(1 << 62))
        return room

    def _detail(self, node: Node, check: int) -> Considered:
        fit = self._chooser.fit
        in_use = node.used if fit.exact else node.used | {"disk": node.in_use("disk")}
        detail = _detail(fit, node, in_use, node.load)
        if check:
            detail["eligible"] = False
            detail["reason"] = explain_check(self._chooser, node, check) + self._own_use(
                node, check
            )
        return detail

    def _own_use(self, node: Node, check: int) -> str:
        """Replicas that were only tried there are gone by the time that anyone looks."""
        workload = self._chooser.workload
        if not (workload.replicas and checks.is_resource(check)):
            return ""
        own = sum(each.workload is workload for each in self._chooser.fleet.replicas_on[node])
        return f" once it holds {counted(own, 'replica')} of this workload" if own else ""


def _in_use(fit: FitCache, node: Node) -> dict[str, int]:
    in_use = node.used.copy()
    if fit.want:
        in_use[GPU] = node.in_use(GPU)
    if fit.needs_disk and not fit.exact:
        in_use["disk"] = node.in_use("disk")
    return in_use


def tally(check_name: Callable[[int], str], refused: dict[int, int], nodes: int) -> Findings:
    rejected: dict[str, int] = {}
    is_blocked = False
    for check, count in refused.items():
        name = check_name(check)
        rejected[name] = rejected.get(name, 0) + count
        nodes -= count
        is_blocked |= checks.is_resource(check) or check == checks.CARDS
    return {"eligible": nodes, "rejected": rejected, "capacity_blocked": is_blocked}


def _fields(
    fit: FitCache, refused: dict[int, int], nodes: int, policy: Policy, details: list[Considered]
) -> Findings:
    findings = tally(fit.check_name, refused, nodes)
    findings["considered"] = details
    findings["policy"] = policy.node_keys
    return findings


@lru_cache(maxsize=4096)
def _dimension(
    name: str, need: int, allocatable: int | None, capacity: int, used: int
) -> tuple[Dimension, int | None]:
    """With the permille that would be left. Nodes of one model fill up alike, so these recur."""
    show = plain_of(name)
    free = shortfall = 0
    left = None
    if allocatable is not None:
        free = allocatable - used
        shortfall = max(0, need - min(free, capacity))
        left = (free - need) * 1000 // allocatable if allocatable else None
    dimension: Dimension = {
        "name": name,
        "allocatable": allocatable and show(allocatable),
        "requested": show(used),
        "need": plain(name, need),
        "free": None if allocatable is None else show(free),
        "shortfall": shortfall and show(shortfall),
    }
    return dimension, left


def _detail(fit: FitCache, node: Node, in_use: dict[str, int], load: int) -> Considered:
    capacity = node.description.capacity
    limits = capacity if fit.exact else node.allocatable
    dimensions: list[Dimension] = []
    least = None
    is_unverified = False
    for name, need in fit.checked.items():
        allocatable = limits.get(name, None if name in BASIC else 0)
        used = in_use.get(name, 0)
        is_ranked = need or name != "disk"
        if not (is_ranked or (allocatable is not None and used > allocatable)):
            continue
        dimension, left = _dimension(name, need, allocatable, capacity.get(name, 0), used)
        dimensions.append(dimension)
        if allocatable is None:
            is_unverified = True
        elif is_ranked and left is not None and (least is None or left < least):
            least = left
    return {
        "node": node.name,
        "eligible": True,
        "unverified": is_unverified,
        "headroom_permille": least and max(least, -(1 << 53)),
        "load": load,
        "dimensions": dimensions,
    }


def metric_label(chooser: Chooser, check: int) -> str:
    """The check's name, unless a sender chose it."""
    name = chooser.fit.check_name(check) if check else Reason.NO_NODES
    is_custom = checks.is_resource(check) and name not in (*BASIC, GPU)
    return Reason.OTHER_RESOURCE if is_custom else name


def explain_check(chooser: Chooser, node: Node, check: int) -> str:
    """The check's name, and what failing it means for this node."""
    name = chooser.fit.check_name(check)
    if name == GPU and chooser.fit.want and (why := lack(node, chooser.fit.want)):
        return f"{name}: {why}"
    if not checks.is_resource(check):
        return f"{name}: {_meaning(chooser, node, check)}"
    return f"{name}: {shortage(node, name, chooser.fit.checked[name])}"


def _meaning(chooser: Chooser, node: Node, check: int) -> str:
    if check == checks.OFFLINE and node.is_untimed(chooser.inventory.now_ms):
        return UNTIMED
    if check == checks.OFFLINE and node.online:
        return "it is flapping"
    if check == checks.RESERVED:
        names = (each.wanted.name for each in barring_of(chooser.peers) if node.name in each.holds)
        return f"its room is held for {listed(sorted(names))}"
    template = chooser.workload.spec.template
    if check in (checks.SPREAD, checks.WORKLOAD_AFFINITY):
        for entry in template.spread if check == checks.SPREAD else template.follows:
            if node.domain(entry.topology) is None:
                return f"it has no label {entry.topology}"
    return checks.BY_CODE[check].meaning


def _holders(chooser: Chooser, choice: Choice) -> str:
    is_refused = choice.reason == checks.RESERVED
    barring = (each for each in barring_of(chooser.peers) if is_refused[each.rows()].any())
    return listed(sorted(each.wanted.name for each in barring))


def _least(columns: list[Array], count: int) -> Array:
    """The places of the `count` least rows, comparing the last column first."""
    if count > 1:
        return np.lexsort(columns)[:count]
    places: Array = (columns[-1] == columns[-1][columns[-1].argmin()]).nonzero()[0]
    return places[[columns[0][places].argmin()]]


def _why_chosen(node: Node, merits: tuple[str, ...], eligible: int, headroom: int | None) -> str:
    strategy = node.policy.strategy
    if eligible == 1 or not merits:
        return f"{node.name} {why_best(strategy, eligible, headroom)}"
    first, last = listed(merits, most=9), _last_merit(strategy, headroom)
    return f"of {eligible:,} eligible nodes, {node.name} {first}; among its equals it {last}"


def why_best(strategy: Strategy, eligible: int, headroom: int | None) -> str:
    """What is said of a node that no rank has told apart."""
    if eligible == 1:
        return "is the only eligible node"
    return f"{_last_merit(strategy, headroom)} of {eligible:,} eligible nodes"


def _last_merit(strategy: Strategy, headroom: int | None) -> str:
    if headroom is None:
        return "comes first by load and name"
    if strategy != "spread":
        return f"is the tightest fit ({headroom / 10}% left)"
    return f"keeps the most headroom ({headroom / 10}%)"


def _what_it_strands(before: int, after: int) -> str:
    if not (before or after):
        return "; it strands no GPU there"
    change = f"goes from {plain(GPU, before)} to" if before != after else "stays at"
    return f"; the GPU stranded there for recent requests {change} {plain(GPU, after)}"


def _why_none(rejected: dict[str, int], eligible: int) -> str:
    if eligible:
        return f"the plan could use none of {counted(eligible, 'eligible node')}"
    if not rejected:
        return "no node has sent a heartbeat"
    counts = listed([f"{name} refused {count:,}" for name, count in rejected.items()], most=8)
    return f"none of {counted(sum(rejected.values()), 'node')} is eligible: {counts}"
