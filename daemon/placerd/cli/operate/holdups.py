"""What a drain or a rollout waits for: budgets, and the replicas that use them up."""

import time
from collections.abc import Container, Iterable, Iterator

from placerd.cli.operate.sources import Source
from placerd.cli.screen import Json, Screen
from placerd.model.wording import counted

_MOST_BUDGETS = 5
_MOST_LINES = 10
_PATIENCE_S = 3


class Lull:
    """Waiting is usual, so its cause is looked up only once nothing has moved for a while."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._progress: object = None
        self._due = 0.0
        self._told: list[str] = []

    def is_due(self, progress: object) -> bool:
        now, has_moved = time.monotonic(), progress != self._progress
        if has_moved or now >= self._due:
            self._progress, self._due = progress, now + _PATIENCE_S
            return not has_moved
        return False

    def tell(self, lines: list[str]) -> None:
        if lines != self._told:
            self._told = lines
            for line in lines:
                self._screen.warn(line)


async def spent_budgets(source: Source, workloads: Iterable[Json]) -> list[str]:
    """For each of their budgets that allows no disruption, a line and then its replicas."""
    spent: dict[str, tuple[Json, Json]] = {}
    for workload in workloads:
        for budget in workload["budgets"]:
            if budget["unavailable"] >= budget["max_unavailable"]:
                title = budget["name"] or f"of {workload['workload']}"
                spent[title] = budget, workload
    lines = []
    for title, (budget, workload) in sorted(spent.items())[:_MOST_BUDGETS]:
        allowed, down = budget["max_unavailable"], budget["unavailable"]
        use = f"{allowed:,} to be unavailable, and {down:,} {'is' if down == 1 else 'are'}"
        lines.append(f"the budget {title} allows {use if allowed else 'no disruption'}")
        covered = await _covered(source, budget["name"]) if budget["name"] else [workload]
        lines += await not_available(source, covered)
    if (more := len(spent) - _MOST_BUDGETS) > 0:
        lines.append(f"and {counted(more, 'more budget')}")
    return lines


async def _covered(source: Source, name: str) -> list[Json]:
    for budget in (await source.ask("query.config"))["budgets"]:
        if budget["name"] == name:
            match = [{"key": k, "op": "In", "values": [v]} for k, v in budget["selector"].items()]
            listing = await source.ask("query.workloads", match=match)
            return list(listing["workloads"])
    return []


async def not_available(source: Source, workloads: list[Json]) -> list[str]:
    """An indented line for each of the first such replicas."""
    offline = await offline_nodes(source, workloads)
    lines = [line for each in workloads for line in _not_available(each, offline)]
    return [f"  {line}" for line in first(lines)]


def first(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return lines[:_MOST_LINES] + [f"and {more:,} more"] * (more > 0)


async def offline_nodes(source: Source, workloads: list[Json]) -> set[str]:
    if not any(each.get("offline") for each in workloads):
        return set()
    nodes = (await source.ask("query.nodes", brief=True))["nodes"]
    return {node["node"] for node in nodes if not node["online"]}


def _not_available(workload: Json, offline: set[str]) -> Iterator[str]:
    name = workload["workload"]
    for each in workload["placements"]:
        if fault := fault_of(each, offline):
            message = f": {each['message']}" if each.get("message") else ""
            yield f"{name}/{each['replica']} on {each['node']} {fault}{message}"
    if workload["missing"]:
        yield f"{name} has no node for {counted(workload['missing'], 'replica')}"


def fault_of(placement: Json, offline: Container[str] = ()) -> str | None:
    """Why a listed replica does not serve on its node, if it does not."""
    if placement.get("stopped"):
        return "is stopped until its node is uncordoned"
    if placement["node"] in offline:
        return "is offline"
    if "from" in placement:
        return f"has not yet taken over from {placement['from']}"
    if placement.get("failed"):
        return "has failed"
    if placement.get("awaits"):
        return f"awaits its stop on {', '.join(placement['awaits'])}"
    faults = {"starting": "has not reported that it started", "unhealthy": "is unhealthy"}
    return faults.get(placement["state"])
