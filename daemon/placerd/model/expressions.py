"""Tests on one label or heartbeat field, and the affinity and spread entries made of them."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import Field

from placerd.model import limits
from placerd.model.errors import Invalid, nearest, shown
from placerd.model.patterns import glob_matcher
from placerd.model.quantities import as_number
from placerd.model.values import CLOSED, Flag, LabelPairs, LabelValue, Name, Whole, json_text

Operator = Literal[
    "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Gte", "Lt", "Lte", "Like", "HasAll"
]
Test = Callable[[object], bool]
"""Whether an expression holds for a value. None is a missing one."""

MEASURED_FIELDS = ("metrics", "disk_free", "running")
_FIELDS = ("node", "ready", "labels", "capacity", "facts", *MEASURED_FIELDS)
_COMPARISONS = {"Gt": operator.gt, "Gte": operator.ge, "Lt": operator.lt, "Lte": operator.le}


@dataclass(frozen=True, slots=True, kw_only=True)
class Expression:
    """A test on one label or, for nodes, one field of the heartbeat."""

    __pydantic_config__ = CLOSED

    key: Name | None = None
    """A label."""
    field: Name | None = None
    """A dotted path into the heartbeat, such as `facts.cpu.arch`."""
    op: Operator = "In"
    values: tuple[LabelValue, ...] = ()

    def __post_init__(self) -> None:
        if (self.key is None) == (self.field is None):
            raise Invalid("needs either `key` or `field`")
        if self.field and (root := self.field.partition(".")[0]) not in _FIELDS:
            problem = f"a heartbeat has no {shown(root)}; the nearest is {nearest(root, _FIELDS)!r}"
            raise Invalid(problem, "field")
        if problem_with_values := self._problem_with_values():
            raise Invalid(f"{self.op} {problem_with_values}", "values")

    def _problem_with_values(self) -> str | None:
        if self.op in ("Exists", "DoesNotExist"):
            return "takes no values" if self.values else None
        if self.op in _COMPARISONS:
            is_number = len(self.values) == 1 and as_number(self.values[0]) is not None
            return None if is_number else "takes one number or quantity"
        if self.op == "Like" and len(self.values) > limits.GLOBS:
            return f"takes no more than the limit of {limits.GLOBS} globs"
        return None if self.values else "needs at least one value"

    @property
    def is_negative(self) -> bool:
        """Whether it holds for a missing key."""
        return self.op in ("NotIn", "DoesNotExist")

    @property
    def is_one_label(self) -> bool:
        """Whether it holds for one value alone, as most do."""
        return self.op == "In" and len(self.values) == 1

    @property
    def is_measured(self) -> bool:
        """Whether it reads something that changes with most heartbeats."""
        return self.field is not None and self.field.startswith(MEASURED_FIELDS)

    @property
    def test(self) -> Test:
        return _test(self.op, self.values)

    def holds_for(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key or "")
        if self.op == "In" and len(self.values) == 1:
            return value == self.values[0]
        return self.test(value)


Match = tuple[Expression, ...]
"""Expressions that must all hold."""


def matches(match: Match, labels: Mapping[str, str]) -> bool:
    if len(match) == 1:
        return match[0].holds_for(labels)
    return all(expression.holds_for(labels) for expression in match)


def _texts(value: object) -> list[str]:
    items = value if isinstance(value, list | tuple) else (value,)
    return [text for text in map(json_text, items) if text is not None]


@lru_cache(maxsize=1024)
def _test(op: Operator, values: tuple[str, ...]) -> Test:
    if op in _COMPARISONS:
        compare, bound = _COMPARISONS[op], as_number(values[0])
        assert bound is not None
        return lambda value: (number := as_number(value)) is not None and compare(number, bound)
    if op == "Like":
        matcher = glob_matcher(*values)
        return lambda value: any(map(matcher, _texts(value)))
    wanted = frozenset(values)
    tests: dict[str, Test] = {
        "In": lambda value: not wanted.isdisjoint(_texts(value)),
        "NotIn": lambda value: wanted.isdisjoint(_texts(value)),
        "HasAll": lambda value: wanted.issubset(_texts(value)),
        "Exists": lambda value: value is not None,
        "DoesNotExist": lambda value: value is None,
    }
    return tests[op]


@dataclass(frozen=True, slots=True, kw_only=True)
class Affinity:
    """A wish or a demand to be on certain nodes, or near or away from certain workloads."""

    __pydantic_config__ = CLOSED

    kind: Literal["node", "workload", "workload-anti"] = "node"
    required: Flag = False
    weight: Annotated[Whole, Field(ge=1, le=100)] = 1
    """What a preferred entry adds to a node where it holds."""
    topology: Name = "node"
    """For the workload kinds: `node`, or the label whose value makes a domain."""
    match: Match

    def __post_init__(self) -> None:
        if not self.match:
            raise Invalid("needs at least one expression", "match")
        if self.kind == "node" and self.topology != "node":
            raise Invalid("applies only to the kinds workload and workload-anti", "topology")
        if self.kind != "node" and any(expression.field for expression in self.match):
            raise Invalid("workloads are matched by `key`; `field` is for nodes", "match")


@dataclass(frozen=True, slots=True, kw_only=True)
class Spread:
    """A limit on how many replicas one domain may hold."""

    __pydantic_config__ = CLOSED

    topology: Name
    """`node`, or the label whose value makes a domain."""
    max_skew: Annotated[Whole, Field(ge=1, le=10**9)] | None = None
    """The most that a domain may hold above the emptiest. With neither limit it is 1."""
    max: Annotated[Whole, Field(ge=1, le=10**9)] | None = None
    selector: LabelPairs | None = None
    """Count the replicas of every workload with these labels, not this workload's alone."""

    def __post_init__(self) -> None:
        self.derive()

    def derive(self) -> None:
        if self.max is None and self.max_skew is None:
            object.__setattr__(self, "max_skew", 1)

    @property
    def match(self) -> Match | None:
        return None if self.selector is None else match_of(self.selector)


@lru_cache(maxsize=1024)
def match_of(selector: LabelPairs) -> Match:
    return tuple(Expression(key=key, values=(value,)) for key, value in selector)


def check_size(affinity: tuple[Affinity, ...], spread: tuple[Spread, ...] = ()) -> None:
    """Refuse more constraints than can be judged quickly on a large fleet."""
    operators = [expression.op for entry in affinity for expression in entry.match]
    values = sum([len(expression.values) for entry in affinity for expression in entry.match])
    is_small = len(operators) + len(spread) + values <= limits.CONSTRAINT_ENTRIES
    if is_small and "Like" not in operators:
        return
    globs = [v for entry in affinity for e in entry.match if e.op == "Like" for v in e.values]
    for count, most, what in (
        (len(affinity) + len(spread), limits.CONSTRAINT_ENTRIES, "affinity and spread entries"),
        (len(operators), limits.EXPRESSIONS, "expressions"),
        (values, limits.MATCHED_VALUES, "values of expressions"),
        (operators.count("Like"), limits.LIKE_EXPRESSIONS, "Like expressions"),
        (sum(map(len, globs)), limits.PATTERN_CHARACTERS, "characters of Like globs"),
    ):
        if count > most:
            field = "affinity" if affinity else "spread"
            raise Invalid(f"{count} {what} are over the limit of {most}", field)
