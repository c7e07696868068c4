"""Quantities, expressions and selections."""

import json
import math
import operator
import re
from fnmatch import fnmatchcase
from fractions import Fraction

SUFFIXES = {"": 1, "m": Fraction(1, 1000), "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}
SUFFIXES |= {"k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12, "GB": 10**9}
COMPARISONS = {"Gt": operator.gt, "Gte": operator.ge, "Lt": operator.lt, "Lte": operator.le}


def number(value):
    """The exact value of a number or quantity, or None if it is neither."""
    found = re.fullmatch(r"(-?[\d.]+)([mkMGT]|[KMGT]i|GB|)", str(value))
    return Fraction(found[1]) * SUFFIXES[found[2]] if found else None


def amounts(quantities):
    """Resources as whole thousandths of a core, bytes and units."""
    return {
        name: math.ceil(number(value) * (1000 if name == "cpu" else 1))
        for name, value in quantities.items()
    }


def text(value):
    return value if isinstance(value, str) else json.dumps(value)


def holds(expression, value):
    """Whether one expression holds for a value, which is None when it is missing."""
    op = expression.get("op", "In")
    wanted = [text(item) for item in expression.get("values", [])]
    if value is None:
        return op in ("NotIn", "DoesNotExist")
    if op in ("Exists", "DoesNotExist"):
        return op == "Exists"
    if op in COMPARISONS:
        return number(value) is not None and COMPARISONS[op](number(value), number(wanted[0]))
    present = [text(item) for item in (value if isinstance(value, list) else [value])]
    if op == "HasAll":
        return all(item in present for item in wanted)
    if op == "Like":
        return any(fnmatchcase(item, glob) for item in present for glob in wanted)
    return any(item in wanted for item in present) == (op == "In")


def follow(path, document):
    for step in path.split("."):
        document = document.get(step) if isinstance(document, dict) else None
    return document


def matches(match, labels, heartbeat=None):
    return all(
        holds(each, labels.get(each["key"]) if "key" in each else follow(each["field"], heartbeat))
        for each in match
    )


def carries(labels, pairs):
    return all(labels.get(key) == text(value) for key, value in pairs.items())


def selection_failures(selection, name, labels):
    """The checks among 1, 4, 5 and 6 that a node fails."""
    failed = []
    if name in selection.get("exclude", []):
        failed.append("excluded")
    if name not in selection.get("nodes", [name]):
        failed.append("nodes")
    named = fnmatchcase(name, selection.get("pattern", "*"))
    if not named or not re.fullmatch(selection.get("regex", ".*"), name):
        failed.append("pattern")
    if not carries(labels, selection.get("selector", {})):
        failed.append("selector")
    return failed


def domain(topology, name, labels):
    """The node's domain, or None if it lacks the label."""
    if topology == "node":
        return name
    if topology == "zone" and "zone" in labels and "region" in labels:
        return f"{labels['region']}/{labels['zone']}"
    return labels.get(topology)
