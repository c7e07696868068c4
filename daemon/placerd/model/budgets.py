"""How many replicas may be unavailable: a count, or a share of those that are asked for."""

import re
from typing import Annotated

from placerd.model import limits
from placerd.model.errors import Invalid, shown
from placerd.model.values import read_by

_SHARE = "^(100|[1-9]?[0-9])%$"
_MOST = limits.REPLICAS_OF_ALL


def _count_or_share(value: object) -> object:
    is_count = type(value) is int and 0 <= value <= _MOST
    if not (is_count or (isinstance(value, str) and re.fullmatch(_SHARE, value))):
        raise Invalid(
            f'must be a count up to {_MOST:,} or a whole share such as "25%", not {shown(value)}'
        )
    return value


_SCHEMAS = [
    {"type": "integer", "minimum": 0, "maximum": _MOST},
    {"type": "string", "pattern": _SHARE},
]
MaxUnavailable = Annotated[int | str, *read_by(_count_or_share, {"anyOf": _SCHEMAS})]


def as_count(max_unavailable: int | str, asked: int) -> int:
    """A share is rounded down, but only "0%" comes to none."""
    if isinstance(max_unavailable, int):
        return max_unavailable
    percent = int(max_unavailable[:-1])
    return max(asked * percent // 100, min(percent, 1))
