"""Commands for sharing a fleet: the queue, and quotas."""

import math
from functools import partial
from typing import Annotated

import typer

from placerd.cli.operate import flags
from placerd.cli.operate.change import acknowledge, answer_to
from placerd.cli.operate.errors import BAD_INPUT, Failure
from placerd.cli.operate.signature import Signature
from placerd.cli.operate.sources import Source
from placerd.cli.operate.views import shares
from placerd.cli.screen import Screen

Name = Annotated[str, typer.Argument(metavar="NAME", help="A quota's name.")]


async def queue(
    source: Source,
    screen: Screen,
    first: Annotated[int, typer.Option(min=1, metavar="N", help="How many to list.")] = 100,
) -> None:
    """List the waiting requests in their order, with what each waits for."""
    answer = await source.ask("query.workloads", brief=True, limit=first)
    screen.show({key: answer[key] for key in ("as_of", "waiting", "total_waiting")}, shares.queue)


async def usage(
    source: Source,
    screen: Screen,
    label: Annotated[
        str | None, typer.Option("--by", metavar="KEY", help="Sum workloads by this label instead.")
    ] = None,
) -> None:
    """Show each quota's use against its guarantee and limit."""
    answer = await source.ask("query.usage", by=label)
    screen.show(answer, shares.quotas if label is None else partial(shares.groups, label=label))


async def put(
    source: Source,
    screen: Screen,
    by: Signature,
    name: Name,
    selector: Annotated[
        list[str], typer.Option(metavar="KEY=VALUE", help="A label that its workloads have.")
    ],
    limit: Annotated[
        list[str] | None, typer.Option(metavar="NAME=N", help="The most, as gpu=16 or replicas=50.")
    ] = None,
    guarantee: Annotated[
        list[str] | None, typer.Option(metavar="NAME=N", help="What it may take back from others.")
    ] = None,
    weight: Annotated[
        float | None, typer.Option(metavar="N", help="Its weight in the queue.", show_default="1")
    ] = None,
    max_priority: Annotated[
        int | None, typer.Option(metavar="N", help="Reject requests of a higher priority.")
    ] = None,
    request_id: flags.RequestId = None,
    dry_run: flags.DryRun = False,
) -> int:
    """Create a quota, or replace the whole of it."""
    from placerd.cli.slips import bare_sizes

    if not math.isfinite(weight or 0):
        raise Failure(BAD_INPUT, "--weight must be a number")
    event = {
        "type": "quota.put",
        "id": request_id,
        "name": name,
        "selector": flags.pairs("--selector", selector),
        "limit": flags.pairs("--limit", limit),
        "guarantee": flags.pairs("--guarantee", guarantee),
        "weight": weight,
        "max_priority": max_priority,
    }
    for slip in bare_sizes(event):
        screen.warn(slip)
    return acknowledge(screen, await answer_to(source, by.on(event), dry_run), f"quota {name}")


async def delete(
    source: Source,
    screen: Screen,
    by: Signature,
    name: Name,
    request_id: flags.RequestId = None,
    dry_run: flags.DryRun = False,
) -> int:
    """Remove a quota. Its workloads stay."""
    event = {"type": "quota.delete", "id": request_id, "name": name}
    answer = await answer_to(source, by.on(event), dry_run)
    return acknowledge(screen, answer, f"delete quota {name}")
