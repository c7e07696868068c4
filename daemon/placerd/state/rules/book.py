"""The rules in force, indexed by workload."""

from collections.abc import Callable, Iterable
from math import inf
from typing import NamedTuple

from placerd.model.events.commands import Rule, RulePut
from placerd.state.columns import Recent
from placerd.state.undo import put

Allowed = frozenset[str] | None
"""The nodes that a group's strict rules allow; None if it has no such rule."""


class Ties(NamedTuple):
    """All that binds one group: workloads joined by `together` rules, or one workload alone."""

    members: frozenset[str] = frozenset()
    together: tuple[Rule, ...] = ()
    apart: tuple[Rule, ...] = ()
    node_rules: tuple[Rule, ...] = ()
    node_rule_names: tuple[str, ...] = ()
    allowed: Allowed = None
    most_rivals: int = 0  # groups; one that is met in several rules counts in each

    @property
    def leader(self) -> str:
        """The name that stands for the group."""
        return min(self.members)

    def is_easy(self, nodes: float) -> bool:
        """Whether, with this many nodes, one is left for it wherever its rivals go."""
        return self.allowed is None and self.most_rivals < nodes


UNTIED = Ties()


class Chain(NamedTuple):
    """The groups that `apart` rules link, directly or through others."""

    workloads: frozenset[str]
    groups: dict[str, Ties]  # by leader
    cliques: list[list[str]]  # the leaders in each `apart` rule
    most_rivals: int
    has_strict_rule: bool

    def has_enough(self, untouched_nodes: int) -> bool:
        """Whether that many are enough for all, whichever is taken next."""
        return not self.has_strict_rule and untouched_nodes - 1 > self.most_rivals


def is_together(rule: Rule) -> bool:
    return rule.kind == "together"


def is_between_workloads(rule: Rule) -> bool:
    return rule.kind != "node"


class RuleIndex:
    """Any set of rules, with or without conflicts."""

    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self._naming: dict[str, dict[str, Rule]] = {}
        self._ties: dict[str, Ties] = {}
        self._allowed: dict[tuple[str, ...], Allowed] = {}
        self._rivals: Recent[frozenset[str]] = Recent(64)
        self._chains: dict[str, Chain] = {}
        for rule in rules:
            self.add(rule)

    def _forget(self, rule: Rule) -> None:
        for workload in rule.workloads:
            for member in self._ties.get(workload, UNTIED).members:
                del self._ties[member]
        self._allowed.clear()
        self._rivals.clear()
        self._chains.clear()

    def add(self, rule: Rule) -> None:
        self._forget(rule)
        for workload in rule.workloads:
            self._naming.setdefault(workload, {})[rule.name] = rule

    def remove(self, rule: Rule) -> None:
        self._forget(rule)
        for workload in rule.workloads:
            del self._naming[workload][rule.name]
            if not self._naming[workload]:
                del self._naming[workload]

    def workloads(self) -> list[str]:
        return sorted(self._naming)

    def naming(self, workload: str, kind: str) -> list[Rule]:
        return [rule for rule in self._naming.get(workload, {}).values() if rule.kind == kind]

    def ties(self, workload: str) -> Ties:
        if workload not in self._naming:
            return UNTIED
        if workload not in self._ties:
            members, together = self.reach([workload], is_together)
            apart, node_rules = (self._of(members, kind) for kind in ("apart", "node"))
            names = tuple(rule.name for rule in node_rules)
            if names not in self._allowed:  # one set for all who share the rules
                self._allowed[names] = _allowed_by(node_rules)
            allowed, rivals = self._allowed[names], sum(len(r.workloads) - 1 for r in apart)
            ties = Ties(
                frozenset(members), tuple(together), apart, node_rules, names, allowed, rivals
            )
            self._ties.update(dict.fromkeys(members, ties))
        return self._ties[workload]

    def _of(self, members: set[str], kind: str) -> tuple[Rule, ...]:
        found = {rule.name: rule for member in members for rule in self.naming(member, kind)}
        return tuple(found[name] for name in sorted(found))

    def reach(
        self, workloads: Iterable[str], follows: Callable[[Rule], bool]
    ) -> tuple[set[str], list[Rule]]:
        """The workloads that chains of rules lead to from these, and those rules by name."""
        reached, rules = set(workloads), dict[str, Rule]()
        frontier = list(reached)
        while frontier:
            for rule in self._naming.get(frontier.pop(), {}).values():
                if rule.name not in rules and follows(rule):
                    rules[rule.name] = rule
                    frontier += [name for name in rule.workloads if name not in reached]
                    reached.update(rule.workloads)
        return reached, [rules[name] for name in sorted(rules)]

    def rivals(self, workload: str) -> frozenset[str]:
        """The workloads that may not share a node with this one."""
        return self._rivals.obtain(workload, lambda: self._rivals_of(self.ties(workload)))

    def _rivals_of(self, ties: Ties) -> frozenset[str]:
        named = {name for rule in ties.apart for name in rule.workloads} - ties.members
        return frozenset().union(*{self.ties(name).members for name in named})

    def chain(self, workload: str) -> Chain:
        if workload not in self._chains:
            names, rules = self.reach([workload], is_between_workloads)
            distinct = {id(ties): ties for ties in map(self.ties, names)}.values()
            groups = {ties.leader: ties for ties in distinct}
            leader_of = {name: leader for leader, ties in groups.items() for name in ties.members}
            apart = [
                sorted({leader_of[w] for w in r.workloads}) for r in rules if r.kind == "apart"
            ]
            most_rivals = max(ties.most_rivals for ties in distinct)
            is_strict = any(ties.allowed is not None for ties in distinct)
            chain = Chain(frozenset(names), groups, apart, most_rivals, is_strict)
            self._chains.update(dict.fromkeys(names, chain))
        return self._chains[workload]

    def around(self, rule: Rule) -> list[Rule]:
        """The rules that a new one could conflict with.

        A group with no strict rule can always be given a new node, so no conflict crosses it, and
        one more `apart` rule has no quarrel with its others.
        """
        frontier, seen, rules = list(rule.workloads), set[str](), dict[str, Rule]()
        while frontier:
            if (workload := frontier.pop()) not in seen:
                ties = self.ties(workload)
                seen |= ties.members
                apart = () if rule.kind == "apart" and ties.is_easy(inf) else ties.apart
                for other in apart:
                    if other.name not in rules:
                        frontier += [w for w in other.workloads if not self.ties(w).is_easy(inf)]
                rules |= {r.name: r for r in (*ties.together, *apart, *ties.node_rules)}
        return list(rules.values())


def _allowed_by(node_rules: Iterable[Rule]) -> Allowed:
    strict = [rule.nodes for rule in node_rules if rule.strict]
    return frozenset(strict[0]).intersection(*strict[1:]) if strict else None


class RuleBook(RuleIndex):
    """The stored rules, which have no conflict but for want of nodes."""

    def __init__(self) -> None:
        super().__init__()
        self.stored: dict[str, RulePut] = {}

    def put(self, name: str, command: RulePut | None) -> None:
        if old := self.stored.get(name):
            self.remove(old.rule)
        put(self.stored, name, command)
        if command:
            self.add(command.rule)

    def all(self) -> list[Rule]:
        return [self.stored[name].rule for name in sorted(self.stored)]
