"""Recognises the deliberate differences of docs/migrating.md, from the objects themselves."""

from collections import Counter
from itertools import combinations

from tests.tools.agreement.cases import REQUIRED

UNEXPLAINED = "unexplained"
OVERDRAWN = "an overdrawn node takes nothing"
CLOSED = "a cordoned or offline node takes nothing"
FIRST_POD = "each topology starts its own group"
EMPTIEST = "only usable domains count as the emptiest"
EVERYWHERE = "replicas count on every node"
MIN_DOMAINS = "no minDomains"
EXPRESSIONS = "a spread selects by label pairs"
SPREAD_DIFFERENCES = (EMPTIEST, EVERYWHERE, MIN_DOMAINS, EXPRESSIONS)


def difference(verdict, details, name):
    """Why only one of the two schedulers would use this node."""
    case, detail = _Case(verdict, details), details[name]
    node, check = case.nodes[name], detail.get("reason", "").partition(":")[0]
    if check == "cordoned" and node["spec"].get("unschedulable"):
        return CLOSED
    if check == "offline" and node["status"]["conditions"][0]["status"] == "False":
        return CLOSED
    if any(d["name"] == check and not d["need"] and d["free"] < 0 for d in detail["dimensions"]):
        return OVERDRAWN
    is_eligible = detail["eligible"]
    if (is_eligible or check == "spread") and case.spread_allows(node, ()) != is_eligible:
        return _spread_difference(case, node, is_eligible)
    if is_eligible and "pod affinity rules" in verdict.message and case.has_half_started_group():
        return FIRST_POD
    return UNEXPLAINED


def evicted_for_a_spread(verdict, details):
    """Whether a spread ruled kube-scheduler's node out until its victims were gone."""
    case = _Case(verdict, details)
    return not case.spread_allows(case.nodes[verdict.node], SPREAD_DIFFERENCES)


def follows_a_lower_pod(verdict, details, name):
    """kube-scheduler tries a node without all its lower pods, and so without that one."""
    is_blamed = "pod affinity rules" in verdict.message.partition("preemption:")[2]
    return is_blamed and _Case(verdict, details).has_lower_anchor_on(name)


def _spread_difference(case, node, is_eligible):
    """The fewest changes to Kubernetes' rules that give placerd's answer, if all of them do."""
    if case.spread_allows(node, SPREAD_DIFFERENCES) != is_eligible:
        return UNEXPLAINED
    subsets = (each for size in (1, 2, 3, 4) for each in combinations(SPREAD_DIFFERENCES, size))
    return next(each for each in subsets if case.spread_allows(node, each) == is_eligible)[0]


class _Case:
    def __init__(self, verdict, details):
        self._details = details
        self.nodes = {node["metadata"]["name"]: node for node in verdict.lists["nodes"]["items"]}
        pods = verdict.lists["pods"]["items"]
        self._running = [pod for pod in pods if "nodeName" in pod["spec"]]
        [self._new] = [pod for pod in pods if "nodeName" not in pod["spec"]]
        self._spec = self._new["spec"]
        spreads = self._spec.get("topologySpreadConstraints", ())
        self._spreads = [each for each in spreads if each["whenUnsatisfiable"] == "DoNotSchedule"]

    def has_half_started_group(self):
        """Whether the pods that match are on nodes with only some of the topology keys."""
        terms = self._spec["affinity"]["podAffinity"].get(REQUIRED, ())
        keys = {term["topologyKey"] for term in terms}
        return any(
            0 < len(keys & _labels(self.nodes[pod["spec"]["nodeName"]]).keys()) < len(keys)
            for pod in self._running
            if all(_selects(term.get("labelSelector"), pod) for term in terms)
        )

    def has_lower_anchor_on(self, name):
        return any(
            _selects(term.get("labelSelector"), pod)
            for term in self._spec["affinity"]["podAffinity"].get(REQUIRED, ())
            for pod in self._running
            if pod["spec"]["nodeName"] == name and pod["spec"]["priority"] < self._spec["priority"]
        )

    def spread_allows(self, node, changes):
        """Kubernetes' PodTopologySpread filter, with some of placerd's differences."""
        return all(self._allows(spread, node, changes) for spread in self._spreads)

    def _allows(self, spread, node, changes):
        key, selector = spread["topologyKey"], spread.get("labelSelector")
        if key not in _labels(node):
            return False
        included = {name for name, each in self.nodes.items() if self._includes(spread, each)}
        counted = self.nodes if EVERYWHERE in changes else included
        is_own_only = EXPRESSIONS in changes and not _is_pairs(selector or {})
        counts = Counter(
            _labels(self.nodes[pod["spec"]["nodeName"]]).get(key)
            for pod in self._running
            if selector and not is_own_only and _selects(selector, pod)
            if pod["metadata"]["namespace"] == self._new["metadata"]["namespace"]
            if pod["spec"]["nodeName"] in counted
        )
        usable = filter(self._is_usable, self.nodes) if EMPTIEST in changes else included
        domains = {_labels(self.nodes[name]).get(key) for name in usable} - {None}
        least = min((counts[domain] for domain in domains), default=0)
        if MIN_DOMAINS not in changes and len(domains) < spread.get("minDomains", 1):
            least = 0
        own = is_own_only or _selects(selector, self._new)
        return counts[_labels(node)[key]] + own - least <= spread["maxSkew"]

    def _includes(self, spread, node):
        return (
            all(each["topologyKey"] in _labels(node) for each in self._spreads)
            and (spread.get("nodeAffinityPolicy") == "Ignore" or self._is_selected(node))
            and (spread.get("nodeTaintsPolicy") != "Honor" or self._is_tolerated(node))
        )

    def _is_usable(self, name):
        node = self.nodes[name]
        return (
            self._is_selected(node)
            and self._is_tolerated(node)
            and not node["spec"].get("unschedulable")
            and node["status"]["conditions"][0]["status"] == "True"
            and all(d["need"] <= d["allocatable"] for d in self._details[name]["dimensions"])
        )

    def _is_selected(self, node):
        required = self._spec["affinity"]["nodeAffinity"].get(REQUIRED)
        values = _labels(node) | {"metadata.name": node["metadata"]["name"]}
        return self._spec["nodeSelector"].items() <= values.items() and (
            required is None
            or any(
                term and all(_holds(each, values) for part in term.values() for each in part)
                for term in required["nodeSelectorTerms"]
            )
        )

    def _is_tolerated(self, node):
        taints = [t for t in node["spec"].get("taints", ()) if t["effect"] != "PreferNoSchedule"]
        tolerations = self._spec.get("tolerations", ())
        return all(any(_tolerates(each, taint) for each in tolerations) for taint in taints)


def _tolerates(toleration, taint):
    is_any_value = toleration.get("operator") == "Exists"
    return all(toleration.get(part, taint[part]) == taint[part] for part in ("key", "effect")) and (
        is_any_value or toleration.get("value") == taint.get("value")
    )


def _labels(thing):
    return thing["metadata"]["labels"]


def _is_pairs(selector):
    expressions = selector.get("matchExpressions", ())
    return all(each["operator"] == "In" and len(each["values"]) == 1 for each in expressions)


def _selects(selector, pod):
    return (
        selector is not None
        and selector.get("matchLabels", {}).items() <= _labels(pod).items()
        and all(_holds(each, _labels(pod)) for each in selector.get("matchExpressions", ()))
    )


def _holds(requirement, labels):
    value, operator = labels.get(requirement["key"]), requirement["operator"]
    values = requirement.get("values", ())
    if operator in ("Gt", "Lt"):
        sign = 1 if operator == "Gt" else -1
        return value is not None and sign * (int(value) - int(values[0])) > 0
    is_found = value in values if operator.endswith("In") else value is not None
    return is_found == (operator in ("In", "Exists"))
