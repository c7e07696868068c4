"""The checks that a node must pass, as codes that sort in the contract's order."""

import numpy as np
from numpy.typing import NDArray

ELIGIBLE = 0
EXCLUDED, CORDONED, OFFLINE, NODES, PATTERN, SELECTOR, NODE_AFFINITY, POOL, NODE_RULE = range(1, 10)
FIRST_FILTER = 10  # one code for each plugin filter of a request
EXACT, UNVERIFIED = 50, 51
FIRST_RESOURCE = 60  # one code for each resource of a request
TOGETHER, APART, WORKLOAD_AFFINITY, WORKLOAD_ANTI_AFFINITY, SPREAD = range(200, 205)

NAMES = {
    EXCLUDED: "excluded",
    CORDONED: "cordoned",
    OFFLINE: "offline",
    NODES: "nodes",
    PATTERN: "pattern",
    SELECTOR: "selector",
    NODE_AFFINITY: "node_affinity",
    POOL: "pool",
    NODE_RULE: "node_rule",
    EXACT: "exact",
    UNVERIFIED: "unverified",
    TOGETHER: "together",
    APART: "apart",
    WORKLOAD_AFFINITY: "workload_affinity",
    WORKLOAD_ANTI_AFFINITY: "workload_anti_affinity",
    SPREAD: "spread",
}

MEANINGS = {
    EXCLUDED: "it is on the request's deny list",
    CORDONED: "it takes no new replicas",
    OFFLINE: "it is silent or not ready",
    NODES: "the request names other hosts",
    PATTERN: "its name does not match",
    SELECTOR: "it lacks a label that the request asks for",
    NODE_AFFINITY: "no required entry holds for it",
    POOL: "it is set aside for other work, or this work is confined elsewhere",
    NODE_RULE: "a strict rule does not list it",
    EXACT: "a whole machine is asked for or already taken",
    UNVERIFIED: "it has not reported its capacity",
    TOGETHER: "the workload's group runs elsewhere",
    APART: "a workload that must be kept away runs there or needs it",
    WORKLOAD_AFFINITY: "a workload that must be near is not",
    WORKLOAD_ANTI_AFFINITY: "a workload that must not be near is",
    SPREAD: "its domain is over the limit, or it is in none",
}


def bit(check: int) -> int:
    """The bit that stands for one of checks 1 to 9 in a set of them."""
    return 1 << (check - 1)


CLOSED_BITS = bit(CORDONED) | bit(OFFLINE)
FIRST_IN_SET = np.array([(bits & -bits).bit_length() for bits in range(1 << NODE_RULE)], np.uint8)


def is_resource(check: int) -> bool:
    return FIRST_RESOURCE <= check < TOGETHER


_ONE = np.array(1, np.uint8)
_AS_ARRAYS = [np.array(check, np.uint8) for check in range(256)]


def with_failures(
    first_failed: NDArray[np.uint8], check: int, fails: NDArray[np.bool_]
) -> NDArray[np.uint8]:
    """Each node's first failed check, given one more check and the nodes that fail it."""
    # One less than ELIGIBLE wraps around to the top, so the least is then the first.
    failed = fails.view(np.uint8) * _AS_ARRAYS[check]
    first: NDArray[np.uint8] = np.minimum(first_failed - _ONE, failed - _ONE) + _ONE
    return first
