"""The kinds of object that files can describe, and the events that make and remove each."""

from typing import NamedTuple

from placerd.model.events import commands, requests
from placerd.model.events.base import Request


class Kind(NamedTuple):
    name: str
    put: type[Request]
    delete: type[Request] | None
    named_by: str | None
    """The field that names one. A cell has just one of a kind that has none."""
    listed_in: str
    """Its key in the answer to `query.config`, or for workloads to `query.workloads`."""


POLICY = Kind("policy", commands.PolicySet, None, None, "policy")
WORKLOAD = Kind("workload", requests.Place, requests.Release, "workload", "workloads")
KINDS = (
    POLICY,
    Kind("profile", commands.Profile, commands.ProfileDelete, "name", "profiles"),
    Kind("pool", commands.Pool, commands.PoolDelete, "name", "pools"),
    Kind("rule", commands.RulePut, commands.RuleDelete, "name", "rules"),
    Kind("budget", commands.Budget, commands.BudgetDelete, "name", "budgets"),
    Kind("quota", commands.Quota, commands.QuotaDelete, "name", "quotas"),
    WORKLOAD,
)
"""In the order in which they are made, and the reverse of that in which they are removed."""

BY_NAME = {kind.name: kind for kind in KINDS}
BY_TYPE = {model.TYPE: kind for kind in KINDS for model in (kind.put, kind.delete) if model}


def key_of(kind: Kind, name: str) -> str:
    """Such as `pool/gpu`, or just `policy`."""
    return f"{kind.name}/{name}" if kind.named_by else kind.name


def parts_of(key: str) -> tuple[Kind, str]:
    kind, _, name = key.partition("/")
    return BY_NAME[kind], name
