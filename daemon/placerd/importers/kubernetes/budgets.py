"""PodDisruptionBudgets as named budgets."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from placerd.importers.common import checked
from placerd.importers.kubernetes.constraints import NAMESPACE, equal_pairs, label_match, tests_of
from placerd.importers.kubernetes.fields import Note, Portion
from placerd.importers.kubernetes.objects import DisruptionBudget
from placerd.importers.kubernetes.reading import Found
from placerd.importers.kubernetes.strategies import rounded_up
from placerd.importers.kubernetes.workloads import Workload
from placerd.model.errors import Invalid
from placerd.model.expressions import Expression, matches
from placerd.model.limits import NAME_CHARACTERS
from placerd.model.values import Json

Steps = list[Workload]
"""The requests for one workload, in order."""


class Covered(NamedTuple):
    steps: Steps
    pods: int  # how many of its pods the budget can count on
    is_whole: bool  # it selects all that run


def budgets_of(every: list[Found[DisruptionBudget]], workloads: list[Workload]) -> Iterator[Json]:
    """Also gives a label to the workloads of a budget that their own labels cannot select."""
    by_namespace: dict[str, dict[str, Steps]] = defaultdict(lambda: defaultdict(list))
    for workload in workloads:
        by_namespace[workload.namespace][workload.name].append(workload)
    for found in every:
        with found.origin.leaving_out("the budget"):
            neighbours = list(by_namespace[found.object.namespace].values())
            if event := _budget(found.object, neighbours, found.origin.note):
                yield checked(event)


def _budget(budget: DisruptionBudget, neighbours: list[Steps], note: Note) -> Json | None:
    spec = budget.spec
    match = label_match(spec.selector) if spec.selector else []
    if spec.selector is None or (not match and budget.api_version == "policy/v1beta1"):
        note("a budget whose selector picks no pod")
        return None
    tests = tests_of(match)
    covered = [each for steps in neighbours if (each := _covered(steps, tests))]
    steps = [step for each in covered for step in each.steps]
    if spec.unhealthy_pod_eviction_policy == "IfHealthyBudget":
        note("IfHealthyBudget; a replica that is reported unhealthy can always be moved")
    if any(step.is_recreated for step in steps):
        note("Recreate for the pods that it covers, as a budget paces their updates too")
    if not all(each.is_whole for each in covered):
        note("that it selects only some pods of a workload; all of that one's replicas count")
    pairs = equal_pairs(match)
    is_plain = pairs is not None and matches(tests, pairs)
    if pairs is None or not (is_plain and all(matches(tests, step.labels) for step in steps)):
        pairs = _marked(budget, steps, note)
    return {
        "type": "budget.put",
        "name": f"{budget.namespace}/{budget.metadata.name}",
        "selector": {NAMESPACE: budget.namespace, **pairs},
        "max_unavailable": _most_unavailable(budget, covered, note),
    }


def _covered(steps: Steps, tests: tuple[Expression, ...]) -> Covered | None:
    first, last = steps[0], steps[-1]
    chosen = sum(matches(tests, pod.metadata.labels) for pod in first.pods.values())
    is_chosen = [matches(tests, step.labels) for step in steps]
    if not (chosen or any(is_chosen)):
        return None
    if not is_chosen[0] and 0 < chosen < len(first.pods):
        return Covered(steps, chosen, is_whole=False)
    if last.count is None:
        return Covered(steps, len(first.pods), is_whole=True)
    # An update can be rejected, and then what runs is all that there is.
    counts = [last.count] if last.pods else [step.count or 0 for step in steps]
    return Covered(steps, min(counts), is_whole=True)


def _marked(budget: DisruptionBudget, steps: Steps, note: Note) -> dict[str, str]:
    label = f"budget/{budget.metadata.name}"
    if len(f"{budget.namespace}/{label}") > NAME_CHARACTERS:
        raise Invalid("is too long to make a label of", "metadata.name")
    for step in steps:
        step.labels = step.labels | {label: ""}
    note(f"its selector, for workloads that come later; give those the label {label}")
    return {label: ""}


def _most_unavailable(budget: DisruptionBudget, covered: list[Covered], note: Note) -> int | str:
    # A new workload may be rejected, so it adds nothing to what those that run may lose.
    running = [each for each in covered if each.steps[0].is_running]
    count = sum(each.pods for each in running or covered)
    is_whole = all(each.is_whole for each in covered)
    most, least = budget.spec.max_unavailable, budget.spec.min_available
    if most:
        return rounded_up(most, count, note) if is_whole else most.ceil(count)
    if least is None:
        return 0  # Kubernetes evicts nothing under a budget that gives neither
    if not least.amount or least == Portion(100, is_share=True):
        return 0 if least.amount else "100%"
    spare = max(0, count - least.ceil(count))
    if least.is_share and spare and is_whole:
        share = Portion(100 - least.amount, is_share=True).written
        note(f"minAvailable; it is max_unavailable {share}, which allows one however few there are")
        return share
    note(f"minAvailable; it is max_unavailable {spare} of {count}, so set it again when you scale")
    return spare
