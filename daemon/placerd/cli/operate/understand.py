"""`placerd explain`."""

from typing import Annotated

import typer

from placerd.cli.operate import flags
from placerd.cli.operate.errors import BAD_INPUT, REFUSED, Failure
from placerd.cli.operate.sources import Source
from placerd.cli.operate.views import decisions, fleet
from placerd.cli.screen import Json, Screen
from placerd.model.outputs.withheld import without_data
from placerd.model.wording import counted


async def explain(
    source: Source,
    screen: Screen,
    workload: flags.Workload,
    node: Annotated[str | None, typer.Option(metavar="NAME", help="Say why not this node.")] = None,
    search: Annotated[
        int, typer.Option(min=1, metavar="N", help="How many records to look back in Kafka.")
    ] = 50_000,
    show_data: flags.ShowData = False,
) -> None:
    """Show a workload's latest decision, or why not one node."""
    listing = await source.ask("query.workloads", workload=workload)
    generation = listing["workloads"][0]["generation"] if listing["workloads"] else 0
    is_known = bool(listing["workloads"] or listing["waiting"])
    is_settled = node is not None and listing["waiting"]  # the cell holds that request itself
    latest = None if is_settled else await source.latest_decision(workload, generation, search)
    if not (latest or is_known):
        searched = counted(search, "decision")
        where = f"the last {searched} (see --search)" if source.is_live else "the files"
        raise Failure(BAD_INPUT, f"{workload!r} is not placed or waiting, nor in {where}")
    if node is not None:
        request = await _rejected_request(source, latest, search)
        answer = await source.ask("query.explain", workload=workload, node=node, place=request)
        screen.show(answer, decisions.verdict)
    elif latest:
        screen.show(latest if show_data else without_data(latest), decisions.decision)
    else:
        hidden = {} if show_data else {"workloads": [*map(without_data, listing["workloads"])]}
        screen.show(listing | hidden, fleet.workloads)
        where = "Kafka no longer holds" if source.is_live else "a backup does not hold"
        raise Failure(
            REFUSED,
            f"{where} its decision; --node still says how a node stands",
            "`placerd history` has its last changes",
        )


async def _rejected_request(source: Source, latest: Json | None, depth: int) -> Json | None:
    """The cell keeps nothing of a request that it rejected."""
    if latest is None or latest["outcome"] != "rejected":
        return None
    if (request := await source.request_of(latest, depth)) is None:
        if not source.is_live:  # it was a release
            return None
        searched = counted(depth, "request")
        problem = f"its rejected request {latest['request']} is not in the last {searched}"
        raise Failure(REFUSED, f"{problem}; raise --search, or send it again")
    return request if request["type"] == "workload.place" else None
