"""The checks that make a workload's scope: the nodes that it may use, whatever is booked."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from operator import and_, or_
from typing import Any, NamedTuple

from placerd.model.expressions import Affinity, Expression
from placerd.model.patterns import glob_matcher, regex_matcher
from placerd.model.spec import Spec
from placerd.model.values import Json, LabelPairs
from placerd.placement.checks.check import (
    Input,
    Inputs,
    OnUpdate,
    Relaxation,
    ScopeCheck,
    dropping,
    without,
)
from placerd.placement.checks.site import Site
from placerd.state.columns import Mask, Rows
from placerd.state.fleet import Fleet
from placerd.state.nodes import Node
from placerd.state.workloads import Workload

_NODE = frozenset({Input.NODE})


_Patterns = tuple[tuple[str | None, str | None], ...]


def _patterns(site: Site, workload: Workload) -> _Patterns | None:
    """The workload's glob and regular expression, and those of a role."""
    pairs = ((each.pattern, each.regex) for each in (workload.spec, workload.spec.part) if each)
    return tuple([pair for pair in pairs if pair != (None, None)]) or None


def _unmatched(fleet: Fleet, patterns: _Patterns, rows: Rows) -> Mask:
    matched = []
    for glob, regex in patterns:
        if glob is not None:
            matched.append(fleet.name_passes(("glob", glob), glob_matcher(glob), rows))
        if regex is not None:
            matched.append(fleet.name_passes(("regex", regex), regex_matcher(regex), rows))
    return ~reduce(and_, matched)


def _unselected(fleet: Fleet, selector: LabelPairs, rows: Rows) -> Mask:
    return ~reduce(and_, (fleet.label(key).among([value], rows) for key, value in selector))


def _relax_selector(spec: Spec, given: Json) -> Iterator[Relaxation]:
    for key, value in spec.selector:
        rest = {other: wanted for other, wanted in spec.selector if other != key}
        yield Relaxation({"selector": rest or None}, f"the selector {key}={value}")
    if len(spec.selector) > 1:
        yield Relaxation({"selector": None}, "the whole selector", is_last_resort=True)


def entry_holds(fleet: Fleet, entry: Affinity, rows: Rows) -> Mask:
    return reduce(and_, (_holds(fleet, test, rows) for test in entry.match))


def _holds(fleet: Fleet, test: Expression, rows: Rows) -> Mask:
    path = test.field
    if path is None:
        values = fleet.label(test.key or "")
    else:
        values = fleet.coded(("field", path), lambda node: node.field(path), test.is_measured)
    if path in (None, "node") and test.op in ("In", "NotIn"):  # strings: no need to try each
        return values.among(test.values, rows) ^ test.is_negative
    return values.where(test.test, rows)


def _required_entries(site: Site, workload: Workload) -> tuple[Affinity, ...] | None:
    entries = workload.spec.template.node_affinity
    return (entries and tuple([entry for entry in entries if entry.required])) or None


def _no_entry_holds(fleet: Fleet, entries: tuple[Affinity, ...], rows: Rows) -> Mask:
    return ~reduce(or_, (entry_holds(fleet, entry, rows) for entry in entries))


def readings_if_measured(entries: tuple[Affinity, ...]) -> Inputs:
    is_measured = any(test.is_measured for entry in entries for test in entry.match)
    return frozenset({Input.READINGS} if is_measured else ())


def _relax_node_affinity(spec: Spec, given: Json) -> Iterator[Relaxation]:
    if places := [n for n, e in enumerate(spec.affinity) if e.required and e.kind == "node"]:
        change = {"affinity": without(given["affinity"], places)}
        yield Relaxation(change, "the required node affinity")


class _Admission(NamedTuple):
    admitting: tuple[str, ...] | None  # None is all
    confining: tuple[str, ...]


def _admission(site: Site, workload: Workload) -> _Admission | None:
    pools = site.pools
    if not pools.any_reserves:
        return None
    admitting = pools.admitting(workload.labels)
    confining = tuple([name for name in admitting if pools.by_name[name].confine])
    return _Admission(None if workload.spec.all_pools else admitting, confining)


def _pools_in_the_way(admission: _Admission, reserving: list[str]) -> Sequence[str]:
    admitting, confining = admission
    if confining and set(confining).isdisjoint(reserving):
        return confining
    return [] if admitting is None else [name for name in reserving if name not in admitting]


def _kept_out(fleet: Fleet, admission: _Admission, rows: Rows) -> Mask:
    return by_reserving_pools(fleet, lambda names: bool(_pools_in_the_way(admission, names)), rows)


def pools_in_the_way(site: Site, workload: Workload, node: Node) -> Sequence[str]:
    """The pools that keep the workload off the node."""
    admission = _admission(site, workload)
    return _pools_in_the_way(admission, _reserving_pools(node) or []) if admission else []


def by_reserving_pools(fleet: Fleet, test: Callable[[list[str]], bool], rows: Rows) -> Mask:
    """Where `test` holds for the names of the pools that set the node aside."""
    reserving = fleet.coded("reserving pools", _reserving_pools)
    return reserving.where(lambda names: test(names or []), rows)


def _reserving_pools(node: Node) -> list[str] | None:
    return [pool.name for pool in node.pools if pool.only_for] or None


SCOPE_CHECKS: tuple[ScopeCheck[Any], ...] = (
    ScopeCheck(
        name="excluded",
        meaning="it is on the request's deny list",
        reads=_NODE,
        asks=lambda site, workload: workload.spec.exclude or None,
        refuses=lambda fleet, names, rows: fleet.named(names)[rows],
        relax=dropping("exclude"),
    ),
    ScopeCheck(
        name="cordoned",
        meaning="it takes no new replicas",
        reads=_NODE,
        asks=lambda site, workload: True,
        refuses=lambda fleet, _, rows: fleet.cordoned[rows],
        on_update=OnUpdate.WAIVED,
    ),
    ScopeCheck(
        name="offline",
        meaning="it is silent or not ready",
        reads=_NODE,
        asks=lambda site, workload: True,
        refuses=lambda fleet, _, rows: fleet.offline[rows],
        on_update=OnUpdate.WAIVED,
    ),
    ScopeCheck(
        name="nodes",
        meaning="the request names other hosts",
        reads=_NODE,
        asks=lambda site, workload: workload.spec.nodes,
        refuses=lambda fleet, names, rows: ~fleet.named(names)[rows],
        relax=dropping("nodes", "target"),
    ),
    ScopeCheck(
        name="pattern",
        meaning="its name does not match",
        reads=_NODE,
        asks=_patterns,
        refuses=_unmatched,
        relax=dropping("pattern", "regex"),
    ),
    ScopeCheck(
        name="selector",
        meaning="it lacks a label that the request asks for",
        reads=_NODE,
        asks=lambda site, workload: workload.spec.selector or None,
        refuses=_unselected,
        relax=_relax_selector,
    ),
    ScopeCheck(
        name="node_affinity",
        meaning="no required entry holds for it",
        reads=_NODE,
        also_reads=readings_if_measured,
        asks=_required_entries,
        refuses=_no_entry_holds,
        relax=_relax_node_affinity,
    ),
    ScopeCheck(
        name="pool",
        meaning="it is set aside for other work, or this work is confined elsewhere",
        reads=_NODE | {Input.LABELS},
        asks=_admission,
        refuses=_kept_out,
    ),
    ScopeCheck(
        name="node_rule",
        meaning="a strict rule does not list it",
        reads=_NODE | {Input.NAME},
        asks=lambda site, workload: site.rules.ties(workload.name).allowed,
        refuses=lambda fleet, names, rows: ~fleet.named(names)[rows],
    ),
)
