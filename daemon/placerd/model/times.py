"""Times, held as whole milliseconds since 1970."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache

from placerd.model.errors import Invalid, shown

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_LAST_S = 32_503_680_000  # the year 3000; a larger number is surely milliseconds


def read_time_ms(value: object) -> int:
    """An RFC 3339 time or Unix seconds."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        time_ms = round(max(-1, min(value, _LAST_S + 1)) * 1000)
    else:
        time_ms = (_moment(value) - _EPOCH) // _MILLISECOND
    if not 0 <= time_ms <= _LAST_S * 1000:
        raise Invalid(f"{shown(value)} is not from 1970 to 3000; numbers are seconds", "time")
    return time_ms


def _moment(value: object) -> datetime:
    try:
        moment = datetime.fromisoformat(str(value).strip().upper())
    except ValueError:
        problem = f"{shown(value)} is neither like '2026-01-05T10:00:00Z' nor a number of seconds"
        raise Invalid(problem, "time") from None
    if moment.tzinfo is None:
        raise Invalid(f"{shown(value)} has no time zone; end it with Z for UTC", "time")
    return moment


@lru_cache(maxsize=64)
def rfc3339(time_ms: int) -> str:
    moment = _EPOCH + time_ms * _MILLISECOND
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
