"""The commands that begin and end a rebalance of the fleet."""

from placerd.core import plan_names
from placerd.core.handlers.commands.applying import Applied, Refused, applies, require
from placerd.core.state import State
from placerd.model.errors import shown
from placerd.model.events.commands import FleetCancel, FleetRebalance
from placerd.model.outputs.published import WorkloadMove
from placerd.model.spec import Selection
from placerd.model.wording import counted
from placerd.placement.checks.selecting import selected
from placerd.placement.rebalancing.planner import Planned, plan
from placerd.state.fleet_plan import Progress, Route

_NOTHING = Planned(Route([], {}), [], is_partial=False)


@applies(FleetRebalance)
def _rebalance(state: State, command: FleetRebalance) -> Applied:
    if state.route and (running := state.progress):
        left = f"{counted(running.left, 'move')} left"
        raise Refused(
            f"the plan of {shown(running.author.request)} has {left}; fleet.cancel ends it"
        )
    planned, warning = state.planned_ahead or plan_for(state, command)
    hops = [hop for step in planned.route.steps for hop in step]
    name = plan_names.of_changes(hops)
    if command.if_plan and name != command.if_plan:
        raise Refused(plan_names.why_not(command.if_plan, name))
    if not command.dry_run:
        state.set_route(planned.route if hops else None)
        state.set_progress(
            Progress(name, command.goal, command.author, command.workload, len(hops))
        )
    moves: list[WorkloadMove] = [
        {"workload": workload, "replica": replica, "from": source, "to": target}
        for workload, replica, source, target in hops
    ]
    return Applied(plan=name, warning=warning, moves=moves, emptied=planned.emptied)


def plan_for(state: State, command: FleetRebalance) -> tuple[Planned, str | None]:
    nodes = selected(state, command.selection)
    if not nodes and command.selection != Selection():
        raise Refused("the selection picks no node")
    wait = None
    if (name := command.workload) is not None and (wait := state.waits.get(name)) is None:
        require("workload", name, state.workloads)
        return _NOTHING, f"{name} has no request that waits"
    planned = plan(state, command, nodes, wait.request if wait else None) if nodes else _NOTHING
    if wait and not planned.route.steps:
        return planned, f"no moves were found that make room for {name}"
    more = (
        "it stops at max_moves or the bound on its search; once it is done, another may gain more"
    )
    return planned, more if planned.is_partial else None


@applies(FleetCancel)
def _cancel(state: State, command: FleetCancel) -> Applied:
    if not (state.route and (progress := state.progress)):
        return Applied(warning="no plan is running")
    state.set_route(None)
    dropped = progress.dropped + progress.left
    state.set_progress(progress._replace(dropped=dropped, held=None, is_cancelled=True))
    return Applied(plan=progress.plan)
