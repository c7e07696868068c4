"""Amounts, times and states as people read them."""

import shlex
from collections.abc import Iterable, Mapping, Sequence

from placerd.cli.screen import Json, tinted

_COLOURS = {
    "green": (
        "placed",
        "released",
        "applied",
        "online",
        "resolved",
        "ready",
        "eligible",
        "chosen",
        "done",
        "create",
        "created",
        "changed",
    ),
    "yellow": (
        "waiting",
        "cancelled",
        "cordoned",
        "draining",
        "warn",
        "short",
        "hint",
        "warning",
        "flapping",
        "stopped",
        "rolling",
        "paused",
        "held",
        "starting",
        "change",
        "drift",
        "at limit",
        "borrowing",
    ),
    "red": (
        "rejected",
        "invalid",
        "offline",
        "critical",
        "refused",
        "stranded",
        "problem",
        "failed",
        "halted",
        "unhealthy",
        "refuse",
        "prune",
        "exceeded",
    ),
}
_COLOUR_OF = {word: colour for colour, words in _COLOURS.items() for word in words}


def state(text: str, width: int = 0) -> str:
    """Coloured by its first word."""
    colour = _COLOUR_OF.get(text.partition(",")[0])
    return tinted(text.ljust(width), colour) if colour else text.ljust(width)


def node_state(node: Json) -> str:
    closed = ["draining"] if node["draining"] else ["cordoned"] * node["cordoned"]
    faults = ["offline"] * (not node["online"]) + ["flapping"] * node["flapping"]
    return state(",".join(faults + closed) or "online")


def amount(resource: str, value: float | None) -> str:
    if value is None:
        return "?"
    if resource not in ("memory", "disk"):
        return f"{value:,.3f}".rstrip("0").rstrip(".")
    power = min(6, max(0, (int(abs(value)).bit_length() - 1) // 10))
    number = f"{value / 1024**power:.1f}".removesuffix(".0")
    return f"{number}{' KMGTPE'[power]}i" if power else number


def share(resource: str, used: float, whole: float | None) -> str:
    return f"{amount(resource, used)}/{amount(resource, whole)}" if used or whole else "-"


def needs(amounts: Mapping[str, float]) -> str:
    return ", ".join(f"{amount(name, value)} {name}" for name, value in amounts.items()) or "-"


def moment(time: str) -> str:
    return f"{time[:10]} {time[11:19]}Z"


def some(names: Iterable[str], most: int = 3) -> str:
    distinct = list(dict.fromkeys(names))
    more = f" +{len(distinct) - most:,}" if len(distinct) > most else ""
    return ", ".join(distinct[:most]) + more or "-"


def nodes_of(workload: Json, most: int = 3) -> str:
    return some((each["node"] for each in workload["placements"]), most)


def failed(workload: Json) -> list[Json]:
    """The placements of the replicas that failed to start, and are kept in place."""
    return _marked(workload, "failed")


def stopped(workload: Json) -> list[Json]:
    return _marked(workload, "stopped")


def _marked(workload: Json, flag: str) -> list[Json]:
    placements = workload.get("placements") or workload.get("changed", ())
    return [each for each in placements if each.get(flag)]


def progress(rollout: Json) -> str:
    return f"{rollout['updated']:,} of {rollout['replicas']:,} updated"


def author(output: Json) -> str:
    """Who asked for it and why, if known."""
    by = f"by {output['actor']}" if output.get("actor") else ""
    return ": ".join(filter(None, (by, output.get("reason"))))


def arguments(names: Iterable[str], options: Sequence[str] = ()) -> str:
    """Safe to paste into a shell, whatever the names hold."""
    names = list(names)
    is_like_a_flag = any(name.startswith("-") for name in names)
    return shlex.join([*options, "--", *names] if is_like_a_flag else [*names, *options])
