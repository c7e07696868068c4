"""`placerd history`."""

import re
import time
from contextlib import aclosing
from datetime import UTC, datetime
from typing import Annotated

import typer

from placerd.cli.operate import flags
from placerd.cli.operate.errors import BAD_INPUT, Failure
from placerd.cli.operate.sources import Extent, Source, is_decision
from placerd.cli.operate.views import past
from placerd.cli.screen import Json, Screen
from placerd.model.outputs.changes import LISTS, Joiner
from placerd.model.outputs.withheld import without_data
from placerd.model.wording import counted

_AGO = re.compile(r"([0-9]{1,9}) ?([smhd])", re.IGNORECASE)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


async def history(
    source: Source,
    screen: Screen,
    workload: Annotated[
        str | None, typer.Argument(metavar="WORKLOAD", help="A workload's name.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="As 90m, 2d or 2026-01-05T10:00, in UTC.")
    ] = None,
    node: flags.OnlyNode = None,
    show_data: flags.ShowData = False,
) -> None:
    """Show a workload's last changes, or search the decisions by time or node."""
    if since is None and node is None:
        if workload is None:
            raise Failure(BAD_INPUT, "name a workload, or give --since or --node")
        answer = await source.ask("query.history", workload=workload)
        if not answer["exists"]:
            problem = f"{workload!r} is not placed, and the cell keeps nothing of what was released"
            raise Failure(BAD_INPUT, problem, "to search the decisions for it, add --since 7d")
        screen.show(answer, past.kept)
        return
    extent, parts, found = Extent(), Joiner(), 0
    async with aclosing(source.past(0 if since is None else _time_ms(since), extent)) as outputs:
        async for output in outputs:
            screen.progress(f"searching decisions, {extent.read:,} of {extent.total:,}")
            if workload not in (None, output.get("workload")):
                continue
            whole = parts.take(output)
            if whole and _is_change(output) and (node is None or _concerns(whole, node)):
                found += 1
                screen.show(whole if show_data else without_data(whole), past.found)
    screen.say(f"{counted(found, 'change')} among the {counted(extent.read, 'record')} searched.")
    if extent.gap:
        screen.warn(extent.gap)


def _time_ms(text: str) -> int:
    if ago := _AGO.fullmatch(text.strip()):
        return max(0, int(1000 * (time.time() - int(ago[1]) * _SECONDS[ago[2].lower()])))
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        problem = f"--since takes a time ago, as 90m or 2d, or a date, as 2026-01-05; not {text!r}"
        raise Failure(BAD_INPUT, problem) from None
    return max(0, int(1000 * moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()))


def _is_change(output: Json) -> bool:
    if not is_decision(output):
        return False
    if output["outcome"] == "released":
        return "needs" in output  # or there was no such workload
    is_new_generation = output["generation"] > output["seq"] - output.get("parts", 1)
    return output["outcome"] == "placed" and (is_new_generation or output["request"] is None)


def _concerns(decision: Json, node: str) -> bool:
    """A move elsewhere does not concern a node that merely holds another of the replicas."""
    touched = [each for name in LISTS for each in decision.get(name, ())]
    if decision["request"] is not None or not touched:
        touched += decision.get("placements", ())
    return any(each.get(end) == node for each in touched for end in ("node", "from", "to"))
