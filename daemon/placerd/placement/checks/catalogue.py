"""Every check, in the contract's order. A node's first failed check is held as a one-byte code."""

from collections.abc import Iterable
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from placerd.placement.checks import cards
from placerd.placement.checks.check import Check, Input, Inputs, OnUpdate
from placerd.placement.checks.filters import FILTERS
from placerd.placement.checks.peers import PEER_CHECKS
from placerd.placement.checks.room import ROOM_CHECKS
from placerd.placement.checks.selection import SCOPE_CHECKS
from placerd.placement.checks.site import Site
from placerd.state.workloads import Workload

C = TypeVar("C", bound=Check[Any])

FIT_CHECKS = (FILTERS, *ROOM_CHECKS, cards.CARDS)
CHECKS: tuple[Check[Any], ...] = (*SCOPE_CHECKS, *FIT_CHECKS, *PEER_CHECKS)

ELIGIBLE = 0
CODES = dict(zip(CHECKS, accumulate((c.width for c in CHECKS), initial=1), strict=False))
"""Each check's first code."""
BY_CODE = {code + part: check for check, code in CODES.items() for part in range(check.width)}
NAMES = {code: check.name for check, code in CODES.items() if check.width == 1}

assert max(BY_CODE) < 256 and len(SCOPE_CHECKS) <= 16
assert not any(check.reads & {Input.ROOM, Input.PEERS} for check in SCOPE_CHECKS)
assert not any(Input.PEERS in check.reads for check in FIT_CHECKS)

# Those that other code treats in a way of their own.
_CODE_OF = {check.name: code for check, code in CODES.items()}
EXCLUDED = _CODE_OF["excluded"]
CORDONED = _CODE_OF["cordoned"]
OFFLINE = _CODE_OF["offline"]
NODES = _CODE_OF["nodes"]
SELECTOR = _CODE_OF["selector"]
POOL = _CODE_OF["pool"]
EXACT = _CODE_OF["exact"]
UNVERIFIED = _CODE_OF["unverified"]
ROOM = _CODE_OF["room"]
CARDS = CODES[cards.CARDS]
TOGETHER = _CODE_OF["together"]
WORKLOAD_AFFINITY = _CODE_OF["workload_affinity"]
SPREAD = _CODE_OF["spread"]
RESERVED = _CODE_OF["reserved"]
WITHIN = _CODE_OF["within"]
APART = _CODE_OF["apart"]
ANTI_AFFINITY = _CODE_OF["workload_anti_affinity"]

_RESOURCES = range(ROOM, ROOM + BY_CODE[ROOM].width)


def asked(checks: Iterable[C], site: Site, workload: Workload) -> list[tuple[C, Any]]:
    """Those of `checks` that concern the workload, each with what it asks."""
    return [(c, what) for c in checks if (what := c.asks(site, workload)) is not None]


def inputs_of(bound: Iterable[tuple[Check[Any], Any]]) -> Inputs:
    return frozenset().union(*(check.reads | check.also_reads(what) for check, what in bound))


def is_in_scope_tier(code: int) -> bool:
    return code <= len(SCOPE_CHECKS)


def is_resource(code: int) -> bool:
    return code in _RESOURCES


def bit(code: int) -> int:
    """The bit that stands for a scope check in a set of them."""
    return 1 << (code - 1)


CLOSED_BITS = sum(bit(CODES[c]) for c in SCOPE_CHECKS if c.on_update is OnUpdate.WAIVED)
"""The checks that only keep new replicas out."""
FIRST_IN_SET = np.array(
    [(bits & -bits).bit_length() for bits in range(1 << len(SCOPE_CHECKS))], np.uint8
)

_FEW_NODES = 2048
_ONE = np.array(1, np.uint8)
# NumPy would otherwise convert the number at each use.
AS_ARRAYS = [np.array(check, np.uint8) for check in range(256)]


def with_failures(
    first_failed: NDArray[np.uint8], check: int, fails: NDArray[np.bool_]
) -> NDArray[np.uint8]:
    """Each node's first failed check, given one more check and the nodes that fail it."""
    failed = fails.view(np.uint8) * AS_ARRAYS[check]
    if not np.count_nonzero(first_failed):
        return failed
    # One less than ELIGIBLE wraps around to the top, so the least is then the first.
    first: NDArray[np.uint8] = np.minimum(first_failed - _ONE, failed - _ONE) + _ONE
    return first


def counted(first_failed: NDArray[np.uint8]) -> dict[int, int]:
    """How many nodes each check refused, in the order of the checks."""
    counts: dict[int, int] = {}
    if not (left := np.count_nonzero(first_failed)):
        return counts
    if len(first_failed) <= _FEW_NODES:
        histogram = np.bincount(first_failed)
        return {code: histogram.item(code) for code in histogram.nonzero()[0].tolist() if code}
    # Few checks refuse anything, and on many nodes a comparison is far cheaper than a histogram.
    while left:
        check = first_failed.item(first_failed.argmax())
        is_refused = first_failed == AS_ARRAYS[check]
        counts[check] = count = int(np.count_nonzero(is_refused))
        left -= count
        if left:
            first_failed = first_failed * ~is_refused
    return dict(reversed(counts.items()))
