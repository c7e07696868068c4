"""The rules in force, indexed by workload."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from placerd.model.events import Rule, RulePut
from placerd.placement.undo import put


class Ties(NamedTuple):
    """All that binds one group: workloads joined by `together` rules, or one workload alone."""

    members: frozenset[str] = frozenset()
    together: tuple[Rule, ...] = ()
    apart: tuple[Rule, ...] = ()
    node_rules: tuple[Rule, ...] = ()
    node_rule_names: tuple[str, ...] = ()

    @property
    def leader(self) -> str:
        """The name that stands for the group."""
        return min(self.members)


UNTIED = Ties()


class RuleIndex:
    """Any set of rules, with or without conflicts."""

    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self._naming: dict[str, dict[str, Rule]] = {}
        self._ties: dict[str, Ties] = {}
        for rule in rules:
            self.add(rule)

    def add(self, rule: Rule) -> None:
        self._ties.clear()
        for workload in rule.workloads:
            self._naming.setdefault(workload, {})[rule.name] = rule

    def remove(self, rule: Rule) -> None:
        self._ties.clear()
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
            members, together = self.reach([workload], lambda rule: rule.kind == "together")
            apart, node_rules = (self._of(members, kind) for kind in ("apart", "node"))
            names = tuple(rule.name for rule in node_rules)
            ties = Ties(frozenset(members), tuple(together), apart, node_rules, names)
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
        ties = self.ties(workload)
        named = {name for rule in ties.apart for name in rule.workloads} - ties.members
        return frozenset().union(*{self.ties(name).members for name in named})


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
