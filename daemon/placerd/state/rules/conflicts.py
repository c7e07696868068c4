"""Finding the rules that cannot hold together. The result does not depend on their order."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from placerd.model.events.commands import Rule
from placerd.model.outputs import parts as shapes
from placerd.model.wording import listed
from placerd.state.rules.assignment import StepLimit, assign, parts
from placerd.state.rules.book import RuleIndex, Ties
from placerd.state.rules.puzzle import Puzzle

FLEET_TOO_SMALL = "fleet_too_small"


class Conflict(NamedTuple):
    code: str
    rules: tuple[str, ...]
    message: str

    def as_json(self) -> shapes.Conflict:
        return {"code": self.code, "rules": self.rules, "message": self.message}


def _conflict(code: str, rules: Iterable[Rule], message: str) -> Conflict:
    return Conflict(code, tuple(sorted({rule.name for rule in rules})), message)


def find_conflicts(rules: Iterable[Rule], known_nodes: Collection[str] | None) -> list[Conflict]:
    """Every conflict among `rules`. Without `known_nodes`, a small fleet is not one."""
    rules = sorted(rules, key=lambda rule: rule.name)
    whole = RuleIndex(rules)
    found = [*_too_few_workloads(rules), *_several_node_rules(whole)]
    doubled = {name for c in found if c.code == "several_node_rules" for name in c.rules}
    index = RuleIndex(rule for rule in rules if rule.name not in doubled) if doubled else whole
    for ties in _groups(index):
        found += [*_together_and_apart(ties), *_no_common_node(ties)]
    blamed = {name for conflict in found for name in conflict.rules}
    sound = [rule for rule in rules if rule.kind == "together" or rule.name not in blamed]
    found += _multiple_priorities(index, rules)
    found += _too_few_nodes(sound, RuleIndex(sound) if blamed else whole, known_nodes)
    distinct = {(conflict.code, conflict.rules): conflict for conflict in reversed(found)}
    return sorted(distinct.values())


def _groups(index: RuleIndex) -> Iterable[Ties]:
    return {id(ties): ties for ties in map(index.ties, index.workloads())}.values()


def _too_few_workloads(rules: list[Rule]) -> Iterator[Conflict]:
    for rule in rules:
        if rule.kind != "node" and len(rule.workloads) < 2:
            message = f"{rule.name} binds nothing; name at least two workloads"
            yield _conflict("too_few_workloads", [rule], message)


def _several_node_rules(index: RuleIndex) -> Iterator[Conflict]:
    for workload in index.workloads():
        if len(rules := index.naming(workload, "node")) > 1:
            names = listed([rule.name for rule in rules])
            message = f"{workload} is in the node rules {names}; keep it in one"
            yield _conflict("several_node_rules", rules, message)


def _multiple_priorities(index: RuleIndex, rules: list[Rule]) -> Iterator[Conflict]:
    tiered = {rule.name for rule in rules if len(set(rule.nodes.values())) > 1}
    if not tiered:
        return
    for workload in index.workloads():
        for node_rule in (r for r in index.naming(workload, "node") if r.name in tiered):
            for rule in index.naming(workload, "together") + index.naming(workload, "apart"):
                message = (
                    f"{workload} is in the {rule.kind} rule {rule.name}, so its node rule "
                    f"{node_rule.name} may have only one priority"
                )
                yield _conflict("multiple_priorities", [node_rule, rule], message)


def _together_and_apart(ties: Ties) -> Iterator[Conflict]:
    if not ties.together:
        return
    for rule in ties.apart:
        if len(both := sorted(ties.members.intersection(rule.workloads))) > 1:
            message = f"{rule.name} keeps {listed(both)} apart, but other rules keep them together"
            yield _conflict("together_and_apart", [rule, *ties.together], message)


def _no_common_node(ties: Ties) -> Iterator[Conflict]:
    if ties.together and ties.allowed == frozenset():
        strict = [rule for rule in ties.node_rules if rule.strict]
        members = listed(sorted(ties.members))
        message = f"{members} must share a node, but their strict node rules have none in common"
        yield _conflict("together_no_common_node", [*ties.together, *strict], message)


def _too_few_nodes(
    rules: list[Rule], index: RuleIndex, known: Collection[str] | None
) -> Iterator[Conflict]:
    limit = StepLimit()
    groups = {ties.leader: ties for ties in _groups(index)}
    leader_of = {member: leader for leader, ties in groups.items() for member in ties.members}
    cliques = [sorted({leader_of[w] for w in r.workloads}) for r in rules if r.kind == "apart"]
    for part in parts(cliques):
        allowed = {leader: groups[leader].allowed for clique in part for leader in clique}
        if stuck := _stuck(Puzzle(allowed, part, None), limit):
            problem = "cannot be kept apart on the nodes that their strict rules allow"
            yield _blame("apart_too_few_nodes", stuck, groups, leader_of, problem)
        elif known is not None and (stuck := _stuck(Puzzle(allowed, part, known), limit)):
            problem = "cannot be kept apart on the nodes that are known; add nodes or ease a rule"
            yield _blame(FLEET_TOO_SMALL, stuck, groups, leader_of, problem)


def _stuck(puzzle: Puzzle, limit: StepLimit) -> frozenset[str]:
    stuck = (assign(puzzle.choices, part, limit).stuck for part in puzzle.parts)
    return next(filter(None, stuck), frozenset())


def _blame(
    code: str,
    stuck: frozenset[str],
    groups: dict[str, Ties],
    leader_of: dict[str, str],
    problem: str,
) -> Conflict:
    """The rules that, on their own, leave the `stuck` groups without nodes."""
    ties = [groups[leader] for leader in sorted(stuck)]
    apart = {rule.name: rule for group in ties for rule in group.apart}.values()
    binding = [r for r in apart if len(stuck & {leader_of[w] for w in r.workloads}) > 1]
    own = [r for group in ties for r in (*group.together, *group.node_rules)]
    own = [rule for rule in own if rule.kind == "together" or rule.strict]
    return _conflict(code, [*(binding or apart), *own], f"{listed(sorted(stuck))} {problem}")
