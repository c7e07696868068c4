"""The commands that close, open and remove nodes."""

from placerd.core import decisions
from placerd.core.handlers.commands.applying import Applied, Refused, applies, require
from placerd.core.state import State
from placerd.core.work.causes.fence import let_start
from placerd.model.events.commands import Cordon, Drain, NodeCommand, NodeRemove, Uncordon
from placerd.model.wording import counted, listed
from placerd.model.words import Cause
from placerd.placement.checks.selecting import selected
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.movability import in_drain_order
from placerd.state.nodes import Draining, Node


def _describe(state: State, command: NodeCommand, **changes: object) -> list[Node]:
    if command.node is not None:
        require("node", command.node, state.fleet.by_name)
        nodes = [state.fleet.by_name[command.node]]
    elif not (nodes := selected(state, command.selection)):
        raise Refused("the selection picks no node")
    for node in nodes:
        state.describe_node(node, node.description._replace(**changes))  # type: ignore[arg-type]
    return nodes


def _naming(nodes: list[Node]) -> Applied:
    return Applied(nodes=[node.name for node in nodes])


@applies(Cordon)
def _cordon(state: State, command: Cordon) -> Applied:
    return _naming(_describe(state, command, cordoned=True))


@applies(Drain)
def _drain(state: State, command: Drain) -> Applied:
    drain = Draining(command.max_moves, command.in_place, command.force, command.author)
    return _naming(_describe(state, command, cordoned=True, drain=drain))


@applies(Uncordon)
def _uncordon(state: State, command: Uncordon) -> Applied:
    nodes = _describe(state, command, cordoned=False, drain=None, flapping=False, returns_ms=())
    for node in nodes:
        state.give_another_try(node)
    stopped = [r for node in nodes for r in state.fleet.replicas_on[node] if r.status.is_stopped]
    with Draft(state, Cause.DRAIN) as draft:
        for replica in sorted(stopped, key=in_drain_order):
            draft.change(replica, status=draft.restarting(replica, is_stopped=False))
        plan = draft.commit()
    for workload, steps in plan.by_workload().items():
        names = listed(sorted({step.replica.node.name for step in steps if step.replica}))
        news = decisions.News(Cause.DRAIN, f"it starts again on {names}", command.author)
        decisions.announce(state, workload, news, steps)
    return _naming(nodes)


@applies(NodeRemove)
def _remove(state: State, command: NodeRemove) -> None:
    """A retired node is remembered by the command that removed it."""
    name = command.node
    retired = state.settings(NodeRemove)
    if name in retired:
        state.put_setting(NodeRemove, name, command if command.retire else None)
        return
    require("node", name, state.fleet.by_name)
    node = state.fleet.by_name[name]
    if node.load:
        raise Refused(f"{name} holds {counted(node.load, 'replica')}; drain it first")
    if command.retire:
        if len(retired) >= state.limits.nodes:
            most = counted(len(retired), "retired node")
            raise Refused(f"the cell has its limit of {most}; node.remove forgets one")
        state.put_setting(NodeRemove, name, command)
    let_start(state, name, lambda _: True, f"{name} was removed")
    state.remove_node(node)
