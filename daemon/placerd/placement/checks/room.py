"""The checks of whether a replica fits on a node."""

from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from placerd.model import limits
from placerd.model.quantities import BASIC, Amounts
from placerd.placement.checks.check import FitCheck, Input, OnUpdate, dropping
from placerd.placement.checks.site import Site
from placerd.placement.sizes import checked_needs
from placerd.state.columns import Mask, Rows
from placerd.state.fleet import BOUNDLESS, Fleet
from placerd.state.workloads import Workload

_Whole = tuple[bool, Amounts]


def fits_when_empty(fleet: Fleet, needs: Amounts, exact: bool, rows: Rows) -> Mask:
    fits = np.ones_like(fleet.load[rows], bool)
    for name, need in needs:
        resource = fleet.resource(name)
        fits &= resource.capacity[rows] == need if exact else resource.largest[rows] >= need
    return fits


def unverified(fleet: Fleet, needs_disk: bool, rows: Rows) -> Mask:
    names = BASIC if needs_disk else BASIC[:2]
    unknown: Mask = reduce(or_, (fleet.resource(n).capacity[rows] == BOUNDLESS for n in names))
    return unknown


def _whole(site: Site, workload: Workload) -> _Whole:
    return (True, workload.spec.needs) if workload.spec.exact else (False, ())


def _not_whole(fleet: Fleet, asked: _Whole, rows: Rows) -> list[Mask]:
    exact, needs = asked
    if not exact:
        return [fleet.taken_whole[rows]]
    return [(fleet.load[rows] > 0) | ~fits_when_empty(fleet, needs, True, rows)]


def _needs(site: Site, workload: Workload) -> Amounts | None:
    return None if workload.spec.exact else checked_needs(workload.spec.needs)


def _lacks_room(fleet: Fleet, needs: Amounts, rows: Rows) -> Iterator[Mask | None]:
    for name, need in needs:
        resource = fleet.resource(name)
        yield resource.room[rows] < need if need or resource.overdrawn else None


ROOM_CHECKS: tuple[FitCheck[Any], ...] = (
    FitCheck[_Whole](
        name="exact",
        meaning="a whole machine is asked for or already taken",
        reads=frozenset({Input.NODE, Input.ROOM}),
        asks=_whole,
        applies=lambda fleet, asked: asked[0] or fleet.exact_replicas > 0,
        refuses=_not_whole,
        relax=dropping("exact"),
    ),
    FitCheck[bool](
        name="unverified",
        meaning="it has not reported its capacity",
        reads=frozenset({Input.NODE}),
        asks=lambda site, workload: workload.spec.template.need("disk") > 0,
        applies=lambda fleet, _: fleet.traits().rejects_unknown,
        refuses=lambda fleet, needs_disk, rows: [
            unverified(fleet, needs_disk, rows) & fleet.rejects_unknown[rows]
        ],
        on_update=OnUpdate.WAIVED,
    ),
    FitCheck[Amounts](
        name="room",
        meaning="it has too little of a resource",
        reads=frozenset({Input.NODE, Input.ROOM}),
        asks=_needs,
        refuses=_lacks_room,
        on_update=OnUpdate.IF_GROWN,
        width=len(BASIC) + limits.RESOURCES,
        parts=lambda needs: [name for name, _ in needs],
    ),
)
