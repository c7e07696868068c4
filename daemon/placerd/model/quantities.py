"""Amounts of a resource, read as people type them and held as exact integers."""

import re
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import lru_cache

from placerd.model import limits
from placerd.model.errors import Invalid, shown

Amounts = tuple[tuple[str, int], ...]
"""Resources and their amounts: cpu, memory and disk first, then others by name."""

BASIC = ("cpu", "memory", "disk")
"""The resources that are unknown, not zero, when a node does not report them."""

GPU = "gpu"
WHOLE = 1000  # one core or card
_IN_THOUSANDTHS = "cpu", GPU
_MOST = {
    "cpu": (10**12, "10^9"),
    GPU: (10**12, "10^9"),
    "memory": (512 << 40, "512Ti"),
    "disk": (8 << 50, "8Pi"),
}
_MOST_OF_OTHERS = (10**9, "10^9")
_QUANTITY = re.compile(
    r"\s{0,8}([+-]?(?:\d{1,40}(?:\.\d{0,40})?|\.\d{1,40})(?:[eE][+-]?\d{1,3})?)"
    r"\s{0,8}([a-zA-Z]{0,3})\s{0,8}",
    re.ASCII,
)
_WHOLE = re.compile(r" ?([+-]?(?:0|[1-9][0-9]{0,17}))(?:\.0{1,2})? ?")
_INT64 = 1 << 63
_PREFIXES = "KMGTPE"
_DIVISORS = {"n": 10**9, "u": 10**6, "m": 1000}
_MULTIPLES = {"": 1, "B": 1} | {
    prefix + ending: base**power
    for power, prefix in enumerate(_PREFIXES, 1)
    for ending, base in (("", 1000), ("B", 1000), ("I", 1024), ("IB", 1024))
}


def as_number(value: object) -> Fraction | None:
    """The exact value of a number or quantity; None for anything else."""
    ratio = _ratio(value)
    return ratio and Fraction(*ratio)


def as_whole(value: object) -> object:
    """The integer that `2.0` or `"2"` stands for, or else `value`. "1.000" may be a thousand."""
    if type(value) is float and value.is_integer() and abs(value) < 1 << 53:
        return int(value)
    digits = _WHOLE.fullmatch(value) if isinstance(value, str) else None
    return int(digits[1]) if digits else value


def _ratio(value: object) -> tuple[int, int] | None:
    """A numerator and a denominator, as a Fraction costs more than all else in reading a need."""
    if type(value) is int:
        return value, 1
    if type(value) not in (str, float) or not (parts := _QUANTITY.fullmatch(str(value))):
        return None
    digits, suffix = parts.groups()
    above, below = (int(digits), 1) if digits.isdigit() else Fraction(digits).as_integer_ratio()
    if divisor := _DIVISORS.get(suffix):
        return above, below * divisor
    multiple = _MULTIPLES.get(suffix.upper())
    return (above * multiple, below) if multiple else None


def amount(resource: str, value: object) -> int:
    """`value` in the unit that `resource` is held in: thousandths, bytes or whole units."""
    if not isinstance(value, (str, int, float)):
        raise Invalid(f"must be a number or a quantity such as '4Gi', not {shown(value)}")
    if type(value) is int and resource not in _IN_THOUSANDTHS and 0 <= value <= _most(resource)[0]:
        return value
    return _parsed(resource, value)


def _most(resource: str) -> tuple[int, str]:
    return _MOST.get(resource, _MOST_OF_OTHERS)


@lru_cache(maxsize=16384, typed=True)
def _parsed(resource: str, value: str | float) -> int:
    if (ratio := _ratio(value)) is None:
        raise Invalid(f"{shown(value)} is not a quantity; write one like 2, '500m' or '4Gi'")
    above, below = ratio
    if above < 0:
        raise Invalid(f"must not be negative, but is {shown(value)}")
    if resource in ("memory", "disk") and (text := str(value).strip()).endswith("m"):
        raise Invalid(f"{text!r} means thousandths of a byte; did you mean '{text[:-1]}Mi'?")
    if resource not in (*BASIC, GPU) and above % below:
        raise Invalid(f"must be a whole number, not {shown(value)}")
    held = _held(resource, above, below)
    most, limit = _most(resource)
    if held > most:
        raise Invalid(f"{shown(value)} is over the limit of {limit}")
    return held


def _held(resource: str, above: int, below: int) -> int:
    return -(-(above * WHOLE if resource in _IN_THOUSANDTHS else above) // below)  # rounded up


def _resource(name: str) -> str:
    """Taken for a resource of its own, "CPU" would match nothing and say little about why."""
    return name.lower() if name.lower() in BASIC else name


def held_amounts(given: dict[str, object]) -> dict[str, int]:
    """As `amounts`, of what is known to be valid."""
    ratios = {_resource(name): _ratio(value) or (0, 1) for name, value in given.items()}
    return {resource: _held(resource, *ratios[resource]) for resource in in_order(ratios)}


def amounts(given: dict[str, object]) -> dict[str, int]:
    """Each resource's amount, in the order of `Amounts`."""
    if len(given) > limits.RESOURCES:
        raise Invalid(f"has more than the limit of {limits.RESOURCES} resources")
    read: dict[str, int] = {}
    for name, value in given.items():
        resource = _resource(name)
        if resource in read:
            raise Invalid("is given twice", resource)
        try:
            read[resource] = amount(resource, value)
        except Invalid as error:
            raise Invalid(error.problem, name) from None
    if tuple(read) == BASIC[: len(read)]:
        return read
    return {resource: read[resource] for resource in in_order(read)}


def in_order(resources: Iterable[str]) -> list[str]:
    """Cpu, memory and disk, then the others by name."""
    names = set(resources)
    return [name for name in BASIC if name in names] + sorted(names.difference(BASIC))


def _cores(held: int) -> int | float:
    return held / 1000 if held % 1000 else held // 1000


def _units(held: int) -> int | float:
    return held if -_INT64 <= held < _INT64 else float(held)  # a sum can outgrow JSON's readers


def plain_of(resource: str) -> Callable[[int], int | float]:
    """What turns an amount into the number that outputs give: cores, bytes or units."""
    return _cores if resource in _IN_THOUSANDTHS else _units


def held_per_unit(resource: str) -> int:
    return WHOLE if resource in _IN_THOUSANDTHS else 1


def askable(resource: str, held: int) -> int:
    """The most that a request may ask, up to that amount: above one card, only whole ones."""
    return held - held % WHOLE if resource == GPU and held > WHOLE else held


def plain(resource: str, held: int) -> int | float:
    return plain_of(resource)(held)


def plain_amounts(held: Iterable[tuple[str, int]]) -> dict[str, int | float]:
    return {resource: plain(resource, value) for resource, value in held}


def readable(resource: str, held: int) -> str:
    """An amount for a sentence, rounded down so that it never promises too much."""
    power = min((held.bit_length() - 1) // 10, len(_PREFIXES))
    if resource not in ("memory", "disk") or power < 1:
        return str(plain(resource, held))
    return f"{held * 100 // 1024**power / 100:g}{_PREFIXES[power - 1]}i"
