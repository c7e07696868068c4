"""What a request asks for. Preferences are left out, since they promise nothing."""

from copy import copy
from itertools import accumulate
from typing import NamedTuple

from tests.support.oracle.values import amounts, expressions, labels_of, without_nulls

ROLLOUT = {"max_surge": 0, "canary": 0, "deadline_s": 600, "auto_revert": False}
SELECTION = ("exclude", "nodes", "pattern", "regex", "selector")
COUNTS = ("replicas", "min_replicas")
OF_ONE_REQUEST = ("id", "type", "time", "explain", "wait_s", "reserve", "actor", "reason")


class Term(NamedTuple):
    """A required `workload` or `workload-anti` entry."""

    topology: str
    match: tuple

    def matches(self, spec):
        return all(each.holds(spec.labels) for each in self.match)

    def __str__(self):
        return f"({' and '.join(map(str, self.match))}, by {self.topology})"


class Limit(NamedTuple):
    """One limit of a spread entry."""

    kind: str  # "max" or "max_skew"
    most: int
    topology: str
    selector: frozenset | None

    def counts(self, owner, spec):
        if self.selector is None:
            return spec.name == owner.name
        return self.selector.issubset(spec.labels.items())

    def __str__(self):
        counted = "" if self.selector is None else f" of {dict(sorted(self.selector))}"
        return f"{self.kind} {self.most} by {self.topology}{counted}"


class Spec:
    def __init__(self, request):
        request = without_nulls(request)
        self.request = request
        self.name = request["workload"]
        self.labels = labels_of(request.get("labels", {}))
        self.needs = needs_of(request)
        self.is_all = request.get("replicas") == "all"
        roles = request.get("roles", ())
        self.count = sum(map(_count_of, roles)) if roles else _count_of(request)
        self.fewest = request.get("min_replicas", 1 if self.is_all else self.count)
        self.content = *content_of(request), _lineup(roles)
        self.priority = request.get("priority", 0)
        self.preempts = request.get("preempt", False)
        self.is_preemptible = request.get("preemptible", True)
        self.is_gang = request.get("gang", False)
        self.within = request.get("within")
        self.run_s = request.get("run_s")
        self.rollout = request.get("rollout")
        self.exact = request.get("exact", False)
        self.movable = request.get("movable", True)
        self.handover = request.get("handover", False)
        self.is_replaced = request.get("on_node_loss") == "replace"
        self.selections = [_selection(request)]
        self.near = _required(request, "workload")
        self.away = _required(request, "workload-anti")
        self.limits = [limit for entry in request.get("spread", ()) for limit in _limits(entry)]
        self.roles = []  # a spec for each replica
        for role in roles:
            part = copy(self)
            part.needs, part.selections = needs_of(role), [*self.selections, _selection(role)]
            self.roles += [part] * _count_of(role)

    def of(self, number):
        return self.roles[min(number, self.count - 1)] if self.roles else self

    def each(self, nodes=1):
        """A spec for each replica. `nodes` is how many an "all" workload would be on."""
        count = nodes * self.request.get("per_node", 1) if self.is_all else self.count
        return [self.of(number) for number in range(count)]

    def pin_of(self, number):
        pin = self.request.get("pin", [])
        if isinstance(pin, str):
            return pin
        return pin[number] if number < len(pin) else None

    def setting(self, key):
        return (ROLLOUT | (self.rollout or {}))[key]

    def is_like(self, other):
        """Whether they differ in their count at most."""
        keys = (self.request.keys() | other.request.keys()) - {*COUNTS, *OF_ONE_REQUEST}
        is_same = all(self.request.get(key) == other.request.get(key) for key in keys)
        return is_same and self.is_all == other.is_all

    def scaled(self, count):
        request = self.request | {"replicas": count}
        if count != "all" and request.get("min_replicas", 0) > count:
            request["min_replicas"] = count
        return Spec(request)

    def sized_like(self, booking):
        """What the checks read of a replica, which may be on an older revision."""
        sized = copy(self)
        sized.needs, sized.exact = booking.needs, booking.exact
        return sized


def _count_of(holder):
    return holder.get("replicas", 1)


def _lineup(roles):
    firsts = accumulate(map(_count_of, roles), initial=0)
    return [
        (role["name"], first, needs_of(role)) for role, first in zip(roles, firsts, strict=False)
    ]


def _selection(holder):
    """Its selection fields, and the matches of which one must hold."""
    fields = {key: holder[key] for key in SELECTION if key in holder}
    return fields, [term.match for term in _required(holder, "node")]


def content_of(holder):
    return needs_of(holder), holder.get("data")


def needs_of(holder):
    return {name: need for name, need in amounts(holder.get("needs", {})).items() if need}


def _required(request, kind):
    return [
        Term(entry.get("topology", "node"), expressions(entry["match"]))
        for entry in request.get("affinity", ())
        if entry.get("required") and entry.get("kind", "node") == kind
    ]


def _limits(entry):
    given = {kind: entry[kind] for kind in ("max", "max_skew") if entry.get(kind)}
    selector = entry.get("selector")
    if selector is not None:
        selector = frozenset(labels_of(selector).items())
    for kind, most in (given or {"max_skew": 1}).items():
        yield Limit(kind, most, entry["topology"], selector)
