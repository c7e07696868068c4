"""The commands that set a cell's policy, pools, rules, profiles, budgets and quotas."""

from collections.abc import Collection
from dataclasses import replace

from placerd.core.fencing import promises_cut_short
from placerd.core.handlers.commands.applying import Applied, Refused, applies, require
from placerd.core.state import State
from placerd.model import limits
from placerd.model.events import commands
from placerd.model.events.commands import Budget, Command, Pool, Profile, RulePut
from placerd.model.wording import counted
from placerd.placement.applied import PluginError
from placerd.state.rules.conflicts import find_conflicts


def _require_room(what: str, name: str, known: Collection[str], most: int) -> None:
    if name not in known and len(known) >= most:
        raise Refused(f"the cell already has its limit of {counted(most, what)}")


def _delete(state: State, what: str, model: type[Command], name: str) -> None:
    require(what, name, state.settings(model))
    state.put_setting(model, name, None)


@applies(commands.PolicySet)
def _set_policy(state: State, command: commands.PolicySet) -> Applied:
    before = state.policy
    state.set_policy(replace(before, **command.policy.given()))
    return Applied(warning=promises_cut_short(state, before))


@applies(Pool)
def _put_pool(state: State, pool: Pool) -> None:
    pools = state.pools.by_name
    _require_room("pool", pool.name, pools, limits.POOLS)
    # Any node may be in every pool, and holds a copy of their labels.
    others = (other.labels for other in pools.values() if other.name != pool.name)
    if pool.labels and len(set(pool.labels).union(*others)) > limits.LABELS:
        raise Refused(f"pools would set more than the limit of {limits.LABELS} different labels")
    state.put_setting(Pool, pool.name, pool)


@applies(commands.PoolDelete)
def _delete_pool(state: State, command: commands.PoolDelete) -> None:
    _delete(state, "pool", Pool, command.name)


@applies(RulePut)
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


@applies(commands.RuleDelete)
def _delete_rule(state: State, command: commands.RuleDelete) -> None:
    _delete(state, "rule", RulePut, command.name)


@applies(Profile)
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


@applies(commands.ProfileDelete)
def _delete_profile(state: State, command: commands.ProfileDelete) -> None:
    _delete(state, "profile", Profile, command.name)


@applies(Budget)
def _put_budget(state: State, budget: Budget) -> None:
    _require_room("budget", budget.name, state.budgets.stored, limits.BUDGETS)
    state.put_setting(Budget, budget.name, budget)


@applies(commands.BudgetDelete)
def _delete_budget(state: State, command: commands.BudgetDelete) -> None:
    _delete(state, "budget", Budget, command.name)


@applies(commands.Unmark)
def _unmark(state: State, command: commands.Unmark) -> None:
    require("synced object", command.object, state.marks)
    if (found := state.marks[command.object].set) != command.set:
        raise Refused(f"{command.object} is of the set {found}, not {command.set}")
    state.put_mark(command.object, None)


@applies(commands.Quota)
def _put_quota(state: State, quota: commands.Quota) -> None:
    _require_room("quota", quota.name, state.quotas.stored, limits.QUOTAS)
    state.put_setting(commands.Quota, quota.name, quota)


@applies(commands.QuotaDelete)
def _delete_quota(state: State, command: commands.QuotaDelete) -> None:
    _delete(state, "quota", commands.Quota, command.name)
