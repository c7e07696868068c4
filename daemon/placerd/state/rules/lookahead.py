"""The nodes that a member of an `apart` rule must leave for members that are still to come."""

from collections.abc import Callable, Collection, Sequence

from placerd.state.rules.assignment import StepLimit, assign, bits, indispensable
from placerd.state.rules.book import Allowed, RuleIndex
from placerd.state.rules.puzzle import Puzzle


def spoken_for(
    rules: RuleIndex,
    workload: str,
    nodes_of: Callable[[frozenset[str]], set[str]],
    known: Collection[str],
) -> set[str]:
    """The nodes whose taking would leave the unplaced members no assignment, if they have one."""
    chain = rules.chain(workload)
    groups, me = chain.groups, rules.ties(workload).leader
    if chain.has_enough(len(known) - len(nodes_of(chain.workloads))):
        return set()
    held = {leader: nodes_of(ties.members) for leader, ties in groups.items()}
    cliques, rivals, barred = [], set[str](), dict[str, frozenset[str]]()
    for leaders in chain.cliques:
        taken = frozenset[str]().union(*(held[leader] for leader in leaders))
        unplaced = [leader for leader in leaders if not held[leader] and leader != me]
        for leader in unplaced:
            barred[leader] = barred[leader] | taken if leader in barred else taken
        cliques.append(unplaced)
        rivals.update(unplaced if me in leaders else ())
    allowed = {leader: groups[leader].allowed for leader in barred}
    if not rivals:
        return set()
    # If the known nodes are already too few, still protect those that strict rules name.
    for universe in (known, None):
        needed = _needed(Puzzle(allowed, cliques, universe, barred, spare=1), rivals)
        if needed is None:
            continue
        # Until it is placed, the workload is one of those that must have had an assignment.
        lost = needed.union(nodes_of(rules.rivals(workload)))
        if held[me] or _has_choice(groups[me].allowed, universe, lost):
            return needed
    return set()


def _has_choice(allowed: Allowed, known: Collection[str] | None, lost: set[str]) -> bool:
    if allowed is None:
        return known is None or any(name not in lost for name in known)
    return any(known is None or name in known for name in allowed - lost)


def _needed(puzzle: Puzzle, rivals: set[str]) -> set[str] | None:
    """The nodes that `rivals` cannot do without; None if there is no assignment anyway."""
    limit, needed = StepLimit(), 0
    for part in puzzle.parts:
        found = assign(puzzle.choices, part, limit)
        if found.stuck:
            return None
        if found.nodes is None:
            continue
        if len(part) == 1 and rivals.issuperset(part[0]):
            needed |= indispensable(puzzle.choices, found.nodes)
            continue
        used = sum({node for group, node in found.nodes.items() if group in rivals})
        needed |= sum(n for n in bits(used) if _is_missed(n, puzzle, part, rivals, limit))
    return puzzle.names(needed)


def _is_missed(
    node: int, puzzle: Puzzle, part: list[Sequence[str]], rivals: set[str], limit: StepLimit
) -> bool:
    limit.steps -= len(puzzle.choices) + sum(map(len, part))
    if limit.steps <= 0:
        return False
    without = {g: nodes & ~node if g in rivals else nodes for g, nodes in puzzle.choices.items()}
    return bool(assign(without, part, limit).stuck)
