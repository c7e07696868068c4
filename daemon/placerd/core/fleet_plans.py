"""The plan that rebalances the fleet: taking its steps in turn, and saying how far it has got."""

from placerd.core import decisions
from placerd.core.state import State
from placerd.model.events.commands import DEFAULT_MAX_MOVES
from placerd.model.outputs.answers import Answer, PlanAnswer, PlanProgress
from placerd.model.words import Cause, Goal
from placerd.placement.plan.disruptions import OverBudget
from placerd.placement.plan.draft import Draft, Plan
from placerd.placement.plan.movability import Warrant
from placerd.placement.plan.mover import Mover
from placerd.placement.rebalancing.level import ends_of, fullest
from placerd.placement.rebalancing.residents import lodgers
from placerd.placement.rebalancing.stepping import take
from placerd.state.fleet_plan import Hops, Progress, Route

_WARRANT = Warrant(Cause.REBALANCE)
_HANDOVERS = "earlier handovers have yet to end"


def next_step(state: State) -> Hops:
    """Empty while no plan runs."""
    route, progress = state.route, state.progress
    return route.steps[progress.turn] if route and progress else ()


def take_turn(state: State) -> tuple[Plan, Mover] | str | None:
    """Take or drop the next step. What it did, or what it waits for, or None if it was dropped."""
    route, progress, hops = state.route, state.progress, next_step(state)
    assert route and progress
    if progress.workload is not None and progress.workload not in state.waits:
        drop(state, f"{progress.workload} no longer waits", len(route.steps))
        return None
    if progress.goal is Goal.CONSOLIDATE and _has_newcomer(state, route, progress.turn):
        drop(state, f"{hops[0].source} has taken other replicas since")
        return None
    mover = Mover(state, _WARRANT)
    with Draft(state, Cause.REBALANCE) as draft:
        refusal = _HANDOVERS if _is_capped(state, hops) else _try(state, mover, hops)
        if refusal is None:
            _advance(state, progress._replace(moved=progress.moved + len(hops)), progress.turn + 1)
            return draft.commit(), mover
    if not isinstance(refusal, OverBudget) and refusal is not _HANDOVERS:
        if not _holds_after_handovers(state, route, hops):
            drop(state, refusal)
            return None
        refusal = _HANDOVERS
    state.set_progress(progress._replace(held=str(refusal)))
    return refusal


def _try(state: State, mover: Mover, hops: Hops) -> str | None:
    assert state.route and state.progress
    if state.progress.goal is not Goal.LEVEL:
        return take(mover, hops, state.route.floors)
    ends = ends_of(state.fleet.by_name, hops)
    before = fullest(ends)
    return take(mover, hops, state.route.floors, lambda: fullest(ends) <= before)


def _is_capped(state: State, hops: Hops) -> bool:
    """As in a drain, few handovers leave one node at a time."""
    workloads = filter(None, (state.workloads.get(hop.workload) for hop in hops))
    sources = filter(None, (state.fleet.by_name.get(hop.source) for hop in hops))
    return any(workload.spec.handover for workload in workloads) and any(
        len(state.fleet.old_ends_on[node]) >= DEFAULT_MAX_MOVES for node in sources
    )


def _holds_after_handovers(state: State, route: Route, hops: Hops) -> bool:
    """An earlier step's old end keeps its room, and keeps others out."""
    moving = [each for each in state.old_ends.workloads if each.name in route.floors]
    with Draft(state, Cause.REBALANCE) as draft:
        for old_end in [end for workload in moving for end in workload.old_ends.values()]:
            draft.lift(old_end)
        mover = Mover(state, _WARRANT._replace(heeds_budgets=False))
        return bool(moving) and _try(state, mover, hops) is None


def _end_of_node(route: Route, turn: int) -> int:
    """The place after the last step that leaves the same node as this one."""
    source, steps = route.steps[turn][0].source, route.steps
    return next((n for n in range(turn, len(steps)) if steps[n][0].source != source), len(steps))


def _has_newcomer(state: State, route: Route, turn: int) -> bool:
    """Whether a node that is still untouched holds a replica that the plan would leave there."""
    node = state.fleet.by_name.get(route.steps[turn][0].source)
    if node is None or (turn and route.steps[turn - 1][0].source == node.name):
        return False
    planned = {hop[:2] for hops in route.steps[turn : _end_of_node(route, turn)] for hop in hops}
    return any((r.workload.name, r.number) not in planned for r in lodgers(state, node))


def drop(state: State, why: str, up_to: int | None = None) -> None:
    """The next step, and those that have no purpose without it."""
    route, progress = state.route, state.progress
    assert route and progress
    first = next_step(state)[0]
    if up_to is None:
        up_to = progress.turn + 1
        source = state.fleet.by_name.get(first.source)
        is_gone = source is None or all(
            (each.workload.name, each.number) != first[:2] for each in lodgers(state, source)
        )
        if progress.goal is Goal.CONSOLIDATE and not is_gone:
            up_to = _end_of_node(route, progress.turn)
    dropped = progress.dropped + sum(map(len, route.steps[progress.turn : up_to]))
    told = f"replica {first.replica} of {first.workload} to {first.target}: {why}"
    _advance(state, progress._replace(dropped=dropped, last_dropped=told), up_to)


def _advance(state: State, progress: Progress, turn: int) -> None:
    state.set_progress(progress._replace(turn=turn, held=None))
    if not progress.left:
        state.set_route(None)


def answer(state: State, head: Answer) -> PlanAnswer:
    if (progress := state.progress) is None:
        return {**head, "rebalance": None}
    listed: PlanProgress = {
        "plan": progress.plan,
        "request": progress.author.request,
        "goal": progress.goal,
        "state": "cancelled" if progress.is_cancelled else "running" if progress.left else "done",
        "moves": progress.moves,
        "moved": progress.moved,
        "dropped": progress.dropped,
        "left": progress.left,
    }
    decisions.add_author(listed, progress.author)
    is_paused = progress.left and state.policy.pause_moves
    if held := "the policy has pause_moves" if is_paused else progress.held:
        listed["held"] = held
    if progress.last_dropped:
        listed["last_dropped"] = progress.last_dropped
    return {**head, "rebalance": listed}
