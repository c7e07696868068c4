"""What a request asks for. Preferences are left out, since they promise nothing."""

from typing import NamedTuple

from tests.support.oracle.values import amounts, expressions, labels_of, without_nulls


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
        self.exact = request.get("exact", False)
        self.movable = request.get("movable", True)
        self.handover = request.get("handover", False)
        self.is_replaced = request.get("on_node_loss") == "replace"
        self.node_affinity = [term.match for term in _required(request, "node")]
        self.near = _required(request, "workload")
        self.away = _required(request, "workload-anti")
        self.limits = [limit for entry in request.get("spread", ()) for limit in _limits(entry)]

    def pin_of(self, number):
        pin = self.request.get("pin", [])
        if isinstance(pin, str):
            return pin
        return pin[number] if number < len(pin) else None

    def is_new_release_of(self, old):
        return (self.needs, self.request.get("data")) != (old.needs, old.request.get("data"))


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
