"""An operator's commands."""

from bisect import bisect_right
from collections.abc import Collection, Container
from dataclasses import replace
from itertools import accumulate

import orjson

from placerd.core import decisions
from placerd.core.changes import Feed
from placerd.core.exchange import Output
from placerd.core.state import Origin, State
from placerd.core.work.runner import Runner
from placerd.model import events, limits
from placerd.model.errors import shown
from placerd.model.values import Json
from placerd.model.wording import counted
from placerd.placement.plan.rebalance import rebalance
from placerd.placement.plugins import PluginError
from placerd.state.rules.conflicts import Conflict, find_conflicts

_MOST_CONFLICTS = 50
_MOST_EFFECTS = 2000
_LIST_BYTES = 300_000  # an ack has up to three lists


class Refused(Exception):
    """A valid command that cannot be applied. `fields` go into its ack."""

    def __init__(self, error: str, conflicts: list[Conflict] | None = None) -> None:
        super().__init__(error)
        self.fields: Json = {"error": error}
        if conflicts:
            self.fields["conflicts"] = _first([c.as_json() for c in conflicts], _MOST_CONFLICTS)


def handle_command(state: State, command: events.Command, origin: Origin, runner: Runner) -> str:
    """Answer the command, and return the outcome."""
    mark, published, feed = state.log.mark(), len(state.outputs), Feed(state.log)
    understudy = runner.understudy() if command.dry_run else None
    outcome = "applied"
    fields: Json = {"dry_run": True} if understudy else {}
    try:
        apply_command(state, command)
    except Refused as refused:
        state.log.undo_to(mark)
        outcome, fields = "rejected", fields | refused.fields
    if understudy:
        understudy.finish(feed)
    if understudy or isinstance(command, events.Rebalance):
        fields |= _effects(state.outputs[published:])
    if understudy:
        state.log.undo_to(mark)
    decisions.publish(state, decisions.ack(state, command.id, outcome) | fields, origin)
    return outcome


def _effects(outputs: list[Output]) -> Json:
    """The moves and removals in these decisions, each with its workload."""
    made = [orjson.loads(output.value or b"") for output in outputs]
    effects: Json = {}
    for kind in ("moves", "removed"):
        found = [{"workload": one["workload"], **entry} for one in made for entry in one[kind]]
        effects[kind] = _first(found, _MOST_EFFECTS)
        if more := len(found) - len(effects[kind]):
            effects[f"more_{kind}"] = more
    return effects


def _first(items: list[Json], most: int) -> list[Json]:
    """Up to `most` items, or fewer if they would make the ack too large to publish."""
    sizes = list(accumulate(len(orjson.dumps(item)) for item in items[:most]))
    return items[: bisect_right(sizes, _LIST_BYTES)]


def apply_command(state: State, command: events.Command) -> None:
    """Raises Refused, after which what it changed must be undone."""
    match command:
        case events.PolicySet():
            state.set_policy(replace(state.policy, **command.policy.given()))
        case events.NodeCommand():
            _change_node(state, command)
        case events.Rebalance():
            _require("workload", command.workload, state.workloads)
            for moved in rebalance(state, state.workloads[command.workload]):
                decisions.announce(state, moved, "rebalance", f"{command.workload} was rebalanced")
        case events.Pool():
            _put_pool(state, command)
        case events.PoolDelete():
            _require("pool", command.name, state.pools.by_name)
            state.put_pool(command.name, None)
        case events.RulePut():
            _put_rule(state, command)
        case events.RuleDelete():
            _require("rule", command.name, state.rules.stored)
            state.put_rule(command.name, None)
        case events.Profile():
            _put_profile(state, command)
        case events.ProfileDelete():
            _require("profile", command.name, state.profiles)
            state.put_profile(command.name, None)


def _require(what: str, name: str, known: Container[str]) -> None:
    if name not in known:
        raise Refused(f"there is no {what} {shown(name)}")


def _require_room(what: str, name: str, known: Collection[str], most: int) -> None:
    if name not in known and len(known) >= most:
        raise Refused(f"the cell already has its limit of {counted(most, what)}")


def _put_pool(state: State, pool: events.Pool) -> None:
    pools = state.pools.by_name
    _require_room("pool", pool.name, pools, limits.POOLS)
    # Any node may be in every pool, and holds a copy of their labels.
    others = (other.labels for other in pools.values() if other.name != pool.name)
    if pool.labels and len(set(pool.labels).union(*others)) > limits.LABELS:
        raise Refused(f"pools would set more than the limit of {limits.LABELS} different labels")
    state.put_pool(pool.name, pool)


def _change_node(state: State, command: events.NodeCommand) -> None:
    _require("node", command.node, state.fleet.by_name)
    node = state.fleet.by_name[command.node]
    match command:
        case events.Cordon():
            state.describe_node(node, node.description._replace(cordoned=True))
        case events.Uncordon():
            state.describe_node(node, node.description._replace(cordoned=False, drain=None))
        case events.Drain():
            state.describe_node(
                node, node.description._replace(cordoned=True, drain=command.max_moves)
            )
        case events.NodeRemove() if node.load:
            raise Refused(f"{node.name} holds {counted(node.load, 'replica')}; drain it first")
        case events.NodeRemove():
            state.remove_node(node)


def _put_rule(state: State, command: events.RulePut) -> None:
    rule = command.rule
    _require_room("rule", rule.name, state.rules.stored, limits.RULES)
    earlier = state.rules.around(rule.workloads)
    proposed = [other for other in earlier if other.name != rule.name] + [rule]
    if conflicts := find_conflicts(proposed, None):
        # A search that gave up on the earlier rules may finish now; that is not this rule's fault.
        known = {(conflict.code, conflict.rules) for conflict in find_conflicts(earlier, None)}
        if added := [c for c in conflicts if (c.code, c.rules) not in known]:
            raise Refused(added[0].message, added)
    state.put_rule(rule.name, command)


def _put_profile(state: State, profile: events.Profile) -> None:
    _require_room("profile", profile.name, state.profiles, limits.PROFILES)
    try:
        for use in profile.filters:
            state.plugins.check("filter", use)
        for use in profile.weighers:
            state.plugins.check("weigher", use)
    except PluginError as error:
        raise Refused(str(error)) from None
    state.put_profile(profile.name, profile)
