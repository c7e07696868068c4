"""Quantities, times, selections and expressions, as events write them."""

import json
import operator
import re
from datetime import datetime
from fnmatch import fnmatchcase
from fractions import Fraction
from functools import cache
from math import ceil
from typing import NamedTuple

_QUANTITY = re.compile(r"(-?[\d.]+(?:[eE][+-]?\d+)?)\s*([a-zA-Z]*)")
_FRACTIONS = {"n": Fraction(1, 10**9), "u": Fraction(1, 10**6), "m": Fraction(1, 1000)}
_COMPARISONS = {"Gt": operator.gt, "Gte": operator.ge, "Lt": operator.lt, "Lte": operator.le}


@cache
def quantity(text):
    """None if the text is not one."""
    found = _QUANTITY.fullmatch(text.strip())
    if not found:
        return None
    digits, suffix = found.groups()
    if suffix in _FRACTIONS:
        return Fraction(digits) * _FRACTIONS[suffix]
    unit = suffix.lower().removesuffix("b")
    base = 1024 if unit.endswith("i") else 1000
    power = "kmgtpe".find(unit[0]) + 1 if unit else 0
    return Fraction(digits) * base**power


def amounts(given):
    """In bytes, thousandths of a core and whole units."""
    return {
        name: ceil(quantity(str(value)) * (1000 if name == "cpu" else 1))
        for name, value in given.items()
    }


def seconds(time):
    return datetime.fromisoformat(time).timestamp() if isinstance(time, str) else time


def text(value):
    return value if isinstance(value, str) else json.dumps(value)


def labels_of(given):
    return {key: text(value) for key, value in given.items()}


def without_nulls(event):
    return {key: value for key, value in event.items() if value is not None}


def selects(selection, name, labels):
    """Whether a node passes the selection fields of a request or a pool."""
    return bool(
        name not in selection.get("exclude", ())
        and name in selection.get("nodes", [name])
        and labels_of(selection.get("selector", {})).items() <= labels.items()
        and fnmatchcase(name, selection.get("pattern", "*"))
        and re.fullmatch(selection.get("regex", ".*"), name)
    )


class Expression(NamedTuple):
    key: str | None
    field: str | None
    op: str
    values: tuple

    def holds(self, labels, heartbeat=None):
        value = labels.get(self.key) if self.key else _follow(heartbeat, self.field)
        if value is None:
            return self.op in ("NotIn", "DoesNotExist")
        found = [text(each) for each in (value if isinstance(value, list) else [value])]
        match self.op:
            case "Exists" | "DoesNotExist":
                return self.op == "Exists"
            case "In" | "NotIn":
                return any(each in self.values for each in found) == (self.op == "In")
            case "Like":
                return any(fnmatchcase(each, glob) for each in found for glob in self.values)
            case "HasAll":
                return isinstance(value, list) and set(self.values) <= set(found)
        number = quantity(text(value))
        return number is not None and _COMPARISONS[self.op](number, quantity(self.values[0]))

    def __str__(self):
        return f"{self.key or self.field} {self.op} {list(self.values)}"


def _follow(heartbeat, path):
    value = heartbeat
    for part in path.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value


def expressions(match):
    return tuple(
        Expression(
            each.get("key"),
            each.get("field"),
            each.get("op", "In"),
            tuple(map(text, each.get("values", ()))),
        )
        for each in match
    )
