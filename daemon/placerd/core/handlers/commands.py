"""An operator's commands. A handler raises Refused, after which what it changed is undone."""

from collections.abc import Callable, Collection, Container, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from placerd.core import decisions, plan_names
from placerd.core.state import State
from placerd.model import limits
from placerd.model.errors import shown
from placerd.model.events import commands
from placerd.model.events.commands import Command, Pool, Profile, RulePut
from placerd.model.wording import counted, other_accents
from placerd.placement.applied import PluginError
from placerd.placement.plan.rebalance import rebalance
from placerd.state.nodes import Node
from placerd.state.rules.conflicts import Conflict, find_conflicts

C = TypeVar("C", bound=Command)
_Apply = Callable[[State, C], str | None]

APPLIERS: dict[type[Command], _Apply[Any]] = {}


class Refused(Exception):
    """A valid command that cannot be applied."""

    def __init__(self, error: str, conflicts: Sequence[Conflict] = ()) -> None:
        super().__init__(error)
        self.conflicts = conflicts


def apply_command(state: State, command: Command) -> str | None:
    """The name of its plan, if it has one."""
    return APPLIERS[type(command)](state, command)


def _applies(model: type[C]) -> Callable[[_Apply[C]], _Apply[C]]:
    return lambda apply: APPLIERS.setdefault(model, apply)


def _require(what: str, name: str, known: Container[str]) -> None:
    if name not in known:
        raise Refused(f"there is no {what} {shown(name)}{other_accents(name, known)}")


def _require_room(what: str, name: str, known: Collection[str], most: int) -> None:
    if name not in known and len(known) >= most:
        raise Refused(f"the cell already has its limit of {counted(most, what)}")


def _delete(state: State, what: str, model: type[Command], name: str) -> None:
    _require(what, name, state.settings(model))
    state.put_setting(model, name, None)


def _node_of(state: State, command: commands.NodeCommand) -> Node:
    _require("node", command.node, state.fleet.by_name)
    return state.fleet.by_name[command.node]


@_applies(commands.PolicySet)
def _set_policy(state: State, command: commands.PolicySet) -> None:
    state.set_policy(replace(state.policy, **command.policy.given()))


@_applies(commands.Cordon)
def _cordon(state: State, command: commands.Cordon) -> None:
    node = _node_of(state, command)
    state.describe_node(node, node.description._replace(cordoned=True))


@_applies(commands.Uncordon)
def _uncordon(state: State, command: commands.Uncordon) -> None:
    node = _node_of(state, command)
    state.describe_node(node, node.description._replace(cordoned=False, drain=None))
    state.give_another_try(node)


@_applies(commands.Drain)
def _drain(state: State, command: commands.Drain) -> None:
    node = _node_of(state, command)
    state.describe_node(node, node.description._replace(cordoned=True, drain=command.max_moves))


@_applies(commands.NodeRemove)
def _remove_node(state: State, command: commands.NodeRemove) -> None:
    node = _node_of(state, command)
    if node.load:
        raise Refused(f"{node.name} holds {counted(node.load, 'replica')}; drain it first")
    state.remove_node(node)


@_applies(commands.Rebalance)
def _rebalance(state: State, command: commands.Rebalance) -> str:
    _require("workload", command.workload, state.workloads)
    plan, explanations = rebalance(state, state.workloads[command.workload], command.level)
    name = plan_names.of_steps(plan.steps)
    if command.if_plan and name != command.if_plan:
        raise Refused(plan_names.why_not(command.if_plan, name))
    decisions.announce_plan(state, plan, f"{command.workload} was rebalanced", explanations)
    return name


@_applies(Pool)
def _put_pool(state: State, pool: Pool) -> None:
    pools = state.pools.by_name
    _require_room("pool", pool.name, pools, limits.POOLS)
    # Any node may be in every pool, and holds a copy of their labels.
    others = (other.labels for other in pools.values() if other.name != pool.name)
    if pool.labels and len(set(pool.labels).union(*others)) > limits.LABELS:
        raise Refused(f"pools would set more than the limit of {limits.LABELS} different labels")
    state.put_setting(Pool, pool.name, pool)


@_applies(commands.PoolDelete)
def _delete_pool(state: State, command: commands.PoolDelete) -> None:
    _delete(state, "pool", Pool, command.name)


@_applies(RulePut)
def _put_rule(state: State, command: RulePut) -> None:
    rule = command.rule
    _require_room("rule", rule.name, state.rules.stored, limits.RULES)
    earlier = state.rules.around(rule)
    proposed = [other for other in earlier if other.name != rule.name] + [rule]
    if conflicts := find_conflicts(proposed, None):
        # A search that gave up on the earlier rules may finish now; that is not this rule's fault.
        known = {(conflict.code, conflict.rules) for conflict in find_conflicts(earlier, None)}
        if added := [c for c in conflicts if (c.code, c.rules) not in known]:
            raise Refused(added[0].message, added)
    state.put_setting(RulePut, rule.name, command)


@_applies(commands.RuleDelete)
def _delete_rule(state: State, command: commands.RuleDelete) -> None:
    _delete(state, "rule", RulePut, command.name)


@_applies(Profile)
def _put_profile(state: State, profile: Profile) -> None:
    _require_room("profile", profile.name, state.profiles, limits.PROFILES)
    try:
        for use in profile.filters:
            state.plugins.check("filter", use)
        for use in profile.weighers:
            state.plugins.check("weigher", use)
    except PluginError as error:
        raise Refused(str(error)) from None
    state.put_setting(Profile, profile.name, profile)


@_applies(commands.ProfileDelete)
def _delete_profile(state: State, command: commands.ProfileDelete) -> None:
    _delete(state, "profile", Profile, command.name)
