"""Every check that a plan must pass."""

from tests.support.oracle import gangs, nodes, rivals, spread, staying, ties

CHECKS = (
    nodes.admission,
    nodes.room,
    rivals.rivals,
    ties.together,
    ties.affinity,
    ties.followers,
    gangs.whole,
    gangs.within,
    spread.new_replicas,
    spread.moves,
    spread.updates,
    staying.moves,
    staying.stops,
    staying.removals,
    staying.old_ends,
)


def complaints_about(plan):
    for check in CHECKS:
        yield from check(plan)
