"""Commands that look at a cell."""

from collections import Counter
from contextlib import aclosing
from functools import partial
from typing import Annotated

import typer

from placerd.cli.operate import flags
from placerd.cli.operate.errors import REFUSED
from placerd.cli.operate.letters import letter_without_data
from placerd.cli.operate.residents import residents
from placerd.cli.operate.sources import Source
from placerd.cli.operate.views import cards, decisions, fleet, words
from placerd.cli.screen import Json, Screen
from placerd.model.outputs.changes import LISTS
from placerd.model.outputs.withheld import without_data


async def status(source: Source, screen: Screen) -> int:
    """Sum up the cell. Exits with 1 if the daemon is not ready."""
    summary = await source.health()
    if summary["ok"]:
        nodes = (await source.ask("query.nodes"))["nodes"]
        listing, risks = await source.ask("query.workloads"), await source.ask("query.risks")
        levels = Counter(risk["level"] for risk in risks["risks"])
        summary |= {
            "nodes": _node_counts(nodes),
            "workloads": _workload_counts(listing),
            "rollouts": _rollout_counts(listing),
            "risks": {"total": levels.total()} | {name: levels[name] for name in fleet.LEVELS},
            "resources": _resources([node for node in nodes if node["online"]]),
        }
    screen.show(summary, fleet.status)
    return 0 if summary["ok"] else REFUSED


def _node_counts(nodes: list[Json]) -> Json:
    online = sum(node["online"] for node in nodes)
    states = ("cordoned", "draining", "flapping")
    closed = {name: sum(node[name] for node in nodes) for name in states}
    return {"total": len(nodes), "online": online, "offline": len(nodes) - online} | closed


def _workload_counts(listing: Json) -> Json:
    placed = listing["workloads"]
    return {
        "total": len(placed),
        "replicas": sum(each.get("count", len(each["placements"])) for each in placed),
        "available": sum(each["available"] for each in placed),
        "stopped": sum(len(words.stopped(each)) for each in placed),
        "offline": sum(each.get("offline", 0) for each in placed),
        "failed": sum(len(words.failed(each)) for each in placed),
        "missing": sum(each["missing"] for each in placed),
        "waiting": len(listing["waiting"]),
    }


def _rollout_counts(listing: Json) -> Json:
    found = Counter(each["rollout"]["state"] for each in listing["workloads"] if each["rollout"])
    return {"total": found.total()} | {s: found[s] for s in ("rolling", "paused", "halted")}


def _resources(nodes: list[Json]) -> Json:
    totals: Json = {}
    for node in nodes:
        for name, allocatable in node["allocatable"].items():
            total = totals.setdefault(name, {"used": 0, "allocatable": 0})
            total["used"] = round(total["used"] + node["used"].get(name, 0), 3)
            total["allocatable"] = round(total["allocatable"] + allocatable, 3)
    return totals


async def nodes(
    source: Source,
    screen: Screen,
    label: flags.NodeLabels = None,
    pattern: flags.Pattern = None,
    wide: Annotated[bool, typer.Option("--wide", help="Add other resources and labels.")] = False,
) -> None:
    """List nodes, with what is in use and allocatable."""
    selector = flags.pairs("--label", label)
    answer = await source.ask("query.nodes", selector=selector, pattern=pattern)
    screen.show(answer, partial(fleet.nodes, wide=wide))


async def gpus(
    source: Source, screen: Screen, label: flags.NodeLabels = None, pattern: flags.Pattern = None
) -> None:
    """List each node's GPU cards, and who holds them."""
    selector = flags.pairs("--label", label)
    answer = await source.ask("query.nodes", selector=selector, pattern=pattern)
    found = [node for node in answer["nodes"] if node.get("gpus") or node["capacity"].get("gpu")]
    screen.show(answer | {"nodes": found}, cards.cards)


async def workloads(source: Source, screen: Screen, node: flags.OnlyNode = None) -> None:
    """List workloads and waiting requests."""
    if node is None or screen.as_json:
        screen.show(await source.ask("query.workloads", node=node), fleet.workloads)
    else:
        screen.show(await residents(source, node), fleet.workloads)


async def domains(source: Source, screen: Screen) -> None:
    """List providers, regions and zones."""
    screen.show(await source.ask("query.domains"), fleet.domains)


async def risks(source: Source, screen: Screen) -> None:
    """List the risks that are firing, worst first."""
    screen.show(await source.ask("query.risks"), fleet.risks)


async def watch(
    source: Source,
    screen: Screen,
    workload: Annotated[str | None, typer.Option(metavar="NAME", help="Only this one.")] = None,
    node: flags.OnlyNode = None,
    after: Annotated[
        int | None, typer.Option(min=0, metavar="SEQ", help="Start after this output, not now.")
    ] = None,
    show_data: flags.ShowData = False,
) -> None:
    """Follow decisions and risks until Ctrl-C."""
    screen.doing = "watching; Ctrl-C stops"
    async with aclosing(source.news(after)) as news:
        async for output in news:
            if workload in (None, output.get("workload")) and node in {None, *_nodes_in(output)}:
                screen.show(output if show_data else without_data(output), decisions.news)


def _nodes_in(output: Json) -> set[str | None]:
    parts = [each for name in ("placements", *LISTS) for each in output.get(name, ())]
    return {part.get(name) for part in (output, *parts) for name in ("node", "from")}


async def dead_letters(
    source: Source,
    screen: Screen,
    last: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="How many.")] = 10,
    show_data: flags.ShowData = False,
) -> None:
    """Show the latest events that could not be used."""
    letters = await source.dead_letters(last)
    shown = letters if show_data else [*map(letter_without_data, letters)]
    screen.show({"dead_letters": shown}, fleet.dead_letters)
    if not letters:
        screen.say("Kafka holds no dead letters." if source.is_live else "No dead letters.")
