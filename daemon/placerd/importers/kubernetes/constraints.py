"""Selectors, affinity, topology spread and host ports as the fields of a request."""

from collections.abc import Iterator

from placerd.importers.kubernetes.cluster import NAMESPACE_NAME, Cluster
from placerd.importers.kubernetes.fields import Note
from placerd.importers.kubernetes.nodes import label_key
from placerd.importers.kubernetes.pod_spec import (
    Affinity,
    LabelSelector,
    NodeAffinity,
    NodeTerm,
    PeerTerm,
    PodTerm,
    Requirement,
    Scheduling,
    SpreadConstraint,
)
from placerd.importers.kubernetes.ports import ports_of
from placerd.model.errors import Invalid, shown
from placerd.model.expressions import Expression, matches
from placerd.model.values import Json

NAMESPACE = "kubernetes/namespace"
_NOWHERE = ""  # the name of no namespace


class Constraints:
    """Translates for one pod, whose namespace and labels its terms refer to."""

    def __init__(self, cluster: Cluster, labels: dict[str, str], note: Note) -> None:
        self._cluster, self._labels, self._note = cluster, labels, note

    def fields(self, spec: Scheduling) -> Json:
        of_nodes = spec.affinity.node_affinity
        affinity = [*_node_affinity(of_nodes), *self._pod_affinity(spec.affinity)]
        affinity += self._cluster.host_ports.affinity(ports_of(spec))
        fields: Json = {
            "selector": {label_key(key): value for key, value in spec.node_selector.items()},
            "affinity": affinity,
            "spread": list(filter(None, map(self._spread, spec.topology_spread_constraints))),
        }
        fields = {name: value for name, value in fields.items() if value}
        if of_nodes.required and not any(map(_node_match, of_nodes.required.node_selector_terms)):
            fields["nodes"] = []  # an empty term matches no node
        return fields

    def _pod_affinity(self, affinity: Affinity) -> Iterator[Json]:
        near, away = affinity.pod_affinity, affinity.pod_anti_affinity
        # Kubernetes counts a pod for a required term only if it matches all of them.
        every = [expression for term in near.required for expression in self._match(term)]
        every = list({str(expression): expression for expression in every}.values())
        for topology in dict.fromkeys(map(self._topology, near.required)):
            yield {"kind": "workload", "required": True, "topology": topology, "match": every}
        for term in away.required:
            yield {"kind": "workload-anti", "required": True, **self._entry(term)}
        for kind, preferred in (("workload", near.preferred), ("workload-anti", away.preferred)):
            for wish in preferred:
                yield {"kind": kind, "weight": wish.weight, **self._entry(wish.pod_affinity_term)}

    def _entry(self, term: PodTerm) -> Json:
        return {"topology": self._topology(term), "match": self._match(term)}

    def _topology(self, term: PeerTerm) -> str:
        return self._cluster.topology(term.topology_key)

    def _match(self, term: PodTerm) -> list[Json]:
        if term.label_selector is None:
            return [_is_in(NAMESPACE, _NOWHERE)]
        unlike = [{**same, "op": "NotIn"} for same in self._own_values(term.mismatch_label_keys)]
        alike = self._own_values(term.match_label_keys)
        return [self._namespaces(term), *label_match(term.label_selector), *alike, *unlike]

    def _own_values(self, keys: tuple[str, ...]) -> list[Json]:
        return [_is_in(key, self._labels[key]) for key in keys if key in self._labels]

    def _namespaces(self, term: PodTerm) -> Json:
        if term.namespace_selector is None:
            return _is_in(NAMESPACE, *(term.namespaces or [self._labels[NAMESPACE]]))
        if not (match := label_match(term.namespace_selector)):
            return {"key": NAMESPACE, "op": "Exists"}
        names = sorted({*term.namespaces, *self._selected_namespaces(match)})
        return _is_in(NAMESPACE, *(names or [_NOWHERE]))

    def _selected_namespaces(self, match: list[Json]) -> list[str]:
        if self._cluster.lacks_namespaces and any(e["key"] != NAMESPACE_NAME for e in match):
            self._note("a namespaceSelector on labels; import the Namespaces too")
        named = [name for e in match if e["key"] == NAMESPACE_NAME for name in e.get("values", ())]
        known = {name: {NAMESPACE_NAME: name} for name in named} | self._cluster.namespaces
        tests = tests_of(match)
        return [name for name, labels in known.items() if matches(tests, labels)]

    def _spread(self, constraint: SpreadConstraint) -> Json | None:
        what = f"the spread over {constraint.topology_key}"
        if constraint.when_unsatisfiable == "ScheduleAnyway":
            self._note(f"{what} (ScheduleAnyway); replicas prefer other zones and nodes anyway")
            return None
        if constraint.min_domains > 1:
            self._note(f"minDomains of {what}")
        if constraint.node_affinity_policy == "Ignore":
            self._note(f"nodeAffinityPolicy: Ignore of {what}")
        if constraint.node_taints_policy == "Ignore":
            self._note(f"nodeTaintsPolicy: Ignore of {what}")
        entry = {"topology": self._topology(constraint), "max_skew": constraint.max_skew}
        if (selector := self._spread_selector(constraint)) is None:
            self._note(f"matchExpressions of {what}; it counts the workload's own replicas")
            return entry
        return {**entry, "selector": selector}

    def _spread_selector(self, constraint: SpreadConstraint) -> dict[str, str] | None:
        """The label pairs that pick the same pods, if there are such."""
        nothing, selector = {NAMESPACE: _NOWHERE}, constraint.label_selector
        if selector is None:
            return nothing
        match = [*label_match(selector), *self._own_values(constraint.match_label_keys)]
        if (pairs := equal_pairs(match)) is None:
            return None
        # Kubernetes counts no pod for an empty selector.
        if not pairs or not matches(tests_of(match), pairs):
            return nothing
        return {NAMESPACE: self._labels[NAMESPACE], **pairs}


def _node_affinity(affinity: NodeAffinity) -> Iterator[Json]:
    terms = affinity.required.node_selector_terms if affinity.required else []
    for term in terms:
        if match := _node_match(term):
            yield {"kind": "node", "required": True, "match": match}
    for wish in affinity.preferred:
        if match := _node_match(wish.preference):
            yield {"kind": "node", "weight": wish.weight, "match": match}


def _node_match(term: NodeTerm) -> list[Json]:
    for each in term.match_fields:
        if each.key != "metadata.name":
            raise Invalid(f"takes only metadata.name, not {shown(each.key)}", "matchFields")
    by_label = [{"key": label_key(each.key), **_test(each)} for each in term.match_expressions]
    return by_label + [{"field": "node", **_test(each)} for each in term.match_fields]


def label_match(selector: LabelSelector) -> list[Json]:
    pairs = [_is_in(key, value) for key, value in sorted(selector.match_labels.items())]
    return pairs + [{"key": each.key, **_test(each)} for each in selector.match_expressions]


def tests_of(match: list[Json]) -> tuple[Expression, ...]:
    return tuple(
        Expression(key=e["key"], op=e["op"], values=tuple(e.get("values", ()))) for e in match
    )


def equal_pairs(match: list[Json]) -> dict[str, str] | None:
    """The one value that it asks of each of its keys, if it does."""
    pairs = {e["key"]: e["values"][0] for e in match if _is_equality(e)}
    return pairs if all(e["key"] in pairs for e in match) else None


def _test(requirement: Requirement) -> Json:
    values = {"values": requirement.values} if requirement.values else {}
    return {"op": requirement.operator, **values}


def _is_in(key: str, *values: str) -> Json:
    return {"key": key, "op": "In", "values": values}


def _is_equality(expression: Json) -> bool:
    return expression["op"] == "In" and len(set(expression.get("values", ()))) == 1
