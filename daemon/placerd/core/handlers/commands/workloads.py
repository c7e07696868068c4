"""The commands that move, restart or roll one workload."""

from placerd.core import decisions, plan_names, rollouts
from placerd.core.handlers.commands.applying import Applied, Refused, applies, require
from placerd.core.state import State
from placerd.model.events.commands import Move, Promote, Rebalance, Restart, Revert, WorkloadCommand
from placerd.model.words import Cause
from placerd.placement.checks.peer_view import Move as Lifted
from placerd.placement.choose.chooser import Chooser
from placerd.placement.choose.explanation import explain_check
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.movability import Warrant, why_fixed
from placerd.placement.plan.mover import Mover, Wishes
from placerd.placement.plan.rebalance import rebalance
from placerd.state.nodes import Node
from placerd.state.workloads import Rebalancing, Replica, Workload

_MOVE = Warrant(Cause.MOVE)


def _workload_of(state: State, command: WorkloadCommand) -> Workload:
    require("workload", command.workload, state.workloads)
    return state.workloads[command.workload]


def _refuse_if(why_not: str | None) -> None:
    if why_not:
        raise Refused(why_not)


@applies(Rebalance)
def _rebalance(state: State, command: Rebalance) -> Applied:
    workload = _workload_of(state, command)
    plan, mover = rebalance(state, workload, command.level)
    name = plan_names.of_steps(plan.steps)
    if command.if_plan and name != command.if_plan:
        raise Refused(plan_names.why_not(command.if_plan, name))
    why = f"{workload.name} was rebalanced"
    decisions.announce_plan(state, plan, why, mover.explanations, command.author)
    state.set_rebalancing(
        workload, Rebalancing(command.level, command.author) if mover.held else None
    )
    return Applied(plan=name, held=mover.held)


@applies(Move)
def _move(state: State, command: Move) -> None:
    workload = _workload_of(state, command)
    if (replica := workload.replicas.get(command.replica)) is None:
        raise Refused(f"{workload.name} has no replica {command.replica}")
    cannot = f"replica {replica.number} cannot move"
    if why := why_fixed(replica, _MOVE):
        raise Refused(f"{cannot}: {why}")
    wishes = Wishes()
    if command.to is not None:
        require("node", command.to, state.fleet.by_name)
        node = state.fleet.by_name[command.to]
        cannot += f" to {node.name}"
        if node is replica.node:
            raise Refused(f"{cannot}: it is there already")
        wishes = Wishes(among=lambda *_: state.fleet.among([node]))
    mover = Mover(state, _MOVE)
    with Draft(state, Cause.MOVE) as draft:
        if not mover.move_all([replica], wishes):
            failed = command.to and _first_failed_check(state, replica, node)
            raise Refused(f"{cannot}: {failed or mover.refusal}")
        plan = draft.commit()
    why = f"replica {replica.number} was moved as asked"
    decisions.announce_plan(state, plan, why, mover.explanations, command.author)


def _first_failed_check(state: State, replica: Replica, node: Node) -> str | None:
    if node.name in replica.failed_on:
        return "it failed to start there"
    with Draft(state, Cause.MOVE) as draft:
        draft.lift(replica)
        draft.hand_over(replica)
        chooser = Chooser(state, replica.workload, sized=replica.as_ask())
        chooser.judge_move(Lifted(replica))
        failed = chooser.failed_checks(node)
        return explain_check(chooser, node, failed[0]) if failed else None


@applies(Promote)
def _promote(state: State, command: Promote) -> None:
    _refuse_if(rollouts.promote(state, _workload_of(state, command), command.author))


@applies(Revert)
def _revert(state: State, command: Revert) -> None:
    workload = _workload_of(state, command)
    _refuse_if(rollouts.revert(state, workload, command.author, f"{workload.name} is reverted"))


@applies(Restart)
def _restart(state: State, command: Restart) -> None:
    _refuse_if(rollouts.restart(state, _workload_of(state, command), command.author))
