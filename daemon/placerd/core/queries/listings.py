"""Finds the few workloads that a question asks for, among very many."""

import heapq
from bisect import bisect_left
from collections.abc import Callable, Collection, Set
from typing import Any, TypeVar

from placerd.core.state import State, Wait
from placerd.model import limits
from placerd.model.events.questions import Listing, QueryWorkloads
from placerd.model.expressions import Expression, Match, matches
from placerd.state.workloads import Replica, Workload

T = TypeVar("T")

_QUICK_TESTS = 20_000  # expressions judged one at a time
_QUICK_SET_ITEMS = 1_000_000
_LISTS_ITS_VALUES = ("In", "NotIn", "HasAll")


def end_of_page(question: Listing, known: int) -> int:
    return known if question.limit is None else min(known, question.offset + question.limit)


def page(items: Collection[T], question: Listing, key: Callable[[T], Any] | None = None) -> list[T]:
    ordered: Any = items
    return heapq.nsmallest(end_of_page(question, len(items)), ordered, key)[question.offset :]


def most_found(state: State, question: QueryWorkloads) -> int:
    """No more workloads than this match it, by the index alone."""
    most = len(state.workloads)
    for test in question.match:
        if test.op in _LISTS_ITS_VALUES and not test.is_negative:
            by_value = state.index.by_value(test.key or "")
            most = min(most, sum(len(by_value[value]) for value in _values_to_try(state, test)))
    return most


def is_slow_to_find(state: State, question: QueryWorkloads) -> bool:
    match = question.match
    values = sum(len(_values_to_try(state, test)) for test in match)
    tests = values + len(match) * len(state.waits)
    return tests > _QUICK_TESTS or len(match) * len(state.workloads) > _QUICK_SET_ITEMS


def find_workloads(state: State, question: QueryWorkloads) -> tuple[Collection[str], list[Wait]]:
    """The names of the workloads, and the waiting requests, in no order."""
    names: Collection[str] = state.workloads
    waiting: Collection[str] = state.waits
    if question.node is not None:
        node = state.fleet.by_name.get(question.node)
        names = (
            {
                r.workload.name
                for r in (*state.fleet.replicas_on[node], *state.fleet.old_ends_on[node])
            }
            if node
            else ()
        )
        waiting = [name for name in names if name in waiting]
    if (only := question.workload) is not None:
        names, waiting = [only] * (only in names), [only] * (only in waiting)
    waits = [state.waits[name] for name in waiting]
    if match := question.match:
        names = _matching(state, names, match)
        waits = [wait for wait in waits if matches(match, wait.request.labels)]
    if text := question.name_contains:
        names = [name for name in names if text in name]
        waits = [wait for wait in waits if text in wait.request.workload]
    return names, waits


def page_of(
    state: State, workload: Workload, question: QueryWorkloads
) -> tuple[list[Replica], int | None]:
    """Some replicas of a workload with `changes_only`, and the number of the next."""
    numbers: Collection[int] = workload.replicas
    if node := state.fleet.by_name.get(question.node or ""):
        numbers = {
            each.number for each in state.fleet.bookings_on(node) if each.workload is workload
        }
    ordered = sorted(numbers)
    start = bisect_left(ordered, question.from_replica)
    end = start + limits.LISTED_REPLICAS
    page = [workload.replicas[number] for number in ordered[start:end]]
    return page, ordered[end] if end < len(ordered) else None


def _matching(state: State, names: Collection[str], match: Match) -> list[str]:
    """Among all workloads, each expression is judged once for a value, not for each that has it."""
    if names is not state.workloads:
        return [name for name in names if matches(match, state.workloads[name].labels)]
    wanted = [_unlike_unlabelled(state, test) for test in match if not test.is_negative]
    barred = [_unlike_unlabelled(state, test) for test in match if test.is_negative]
    found = set.intersection(*wanted) if wanted else set(state.workloads.values())
    found.difference_update(*barred)
    return [workload.name for workload in found]


def _unlike_unlabelled(state: State, expression: Expression) -> set[Workload]:
    """The workloads for which it gives another result than for one without the label."""
    by_value, test = state.index.by_value(expression.key or ""), expression.test
    values, usual = _values_to_try(state, expression), expression.is_negative
    return set[Workload]().union(*(by_value[value] for value in values if test(value) != usual))


def _values_to_try(state: State, expression: Expression) -> Set[str]:
    known = state.index.by_value(expression.key or "").keys()
    return known & expression.values if expression.op in _LISTS_ITS_VALUES else known
