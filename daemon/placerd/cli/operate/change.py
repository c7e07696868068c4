"""Commands that send one request or command."""

from functools import partial
from typing import Annotated

import typer

from placerd.cli.operate import flags
from placerd.cli.operate.errors import BAD_INPUT, REFUSED, Failure
from placerd.cli.operate.sources import Source
from placerd.cli.operate.views import decisions
from placerd.cli.screen import Json, Screen

_EXPLAINED_NODES = 3


def require_servers(source: Source, dry_run: bool) -> None:
    if not (source.is_live or dry_run):
        raise Failure(BAD_INPUT, "--from only reads, so it needs --dry-run here")


async def answer_to(source: Source, event: Json, dry_run: bool, outlast_wait: bool = False) -> Json:
    require_servers(source, dry_run)
    answer = await source.send(event | {"dry_run": dry_run}, outlast_wait and not dry_run)
    assert answer is not None
    return answer


def status_of(answer: Json) -> int:
    statuses = {"invalid": BAD_INPUT, "rejected": REFUSED, "cancelled": REFUSED}
    return statuses.get(answer["outcome"], 0)


async def place(
    source: Source,
    screen: Screen,
    workload: flags.Workload,
    replicas: flags.Replicas = "1",
    cpu: flags.Cpu = None,
    memory: flags.Memory = None,
    disk: flags.Disk = None,
    needs: flags.Needs = None,
    selector: flags.Selector = None,
    pattern: flags.Pattern = None,
    labels: flags.OwnLabels = None,
    spread: flags.Spread = None,
    replace_lost: Annotated[
        bool, typer.Option("--replace-lost", help="Move replicas off nodes that are lost.")
    ] = False,
    changes_only: Annotated[
        bool, typer.Option("--changes-only", help="Publish changes, and never the whole set.")
    ] = False,
    wait: Annotated[float, typer.Option(metavar="SECONDS", help="Wait this long for room.")] = 0,
    request_id: flags.RequestId = None,
    dry_run: flags.DryRun = False,
) -> int:
    """Place a workload, or replace the whole of its spec."""
    if not wait < float("inf"):
        raise Failure(BAD_INPUT, "--wait must be a number of seconds")
    basic = cpu, memory, disk
    event = flags.spec_of(screen, replicas, basic, needs, selector, pattern, labels, spread)
    event |= {"type": "workload.place", "id": request_id, "workload": workload, "wait_s": wait}
    event |= {"on_node_loss": "replace" if replace_lost else None, "explain": _EXPLAINED_NODES}
    event["changes_only"] = changes_only or None
    screen.doing = "waiting for room; the request outlives Ctrl-C" if wait else screen.doing
    answer = await answer_to(source, event, dry_run, outlast_wait=wait > 0)
    screen.show(answer, decisions.brief)
    return status_of(answer)


async def release(
    source: Source,
    screen: Screen,
    workload: flags.Workload,
    request_id: flags.RequestId = None,
    dry_run: flags.DryRun = False,
) -> int:
    """Remove a workload and free its room."""
    event = {"type": "workload.release", "id": request_id, "workload": workload}
    screen.show(answer := await answer_to(source, event, dry_run), decisions.brief)
    return status_of(answer)


async def cordon(
    source: Source, screen: Screen, node: flags.Node, dry_run: flags.DryRun = False
) -> int:
    """Keep new replicas off a node."""
    answer = await answer_to(source, {"type": "node.cordon", "node": node}, dry_run)
    return acknowledge(screen, answer, f"cordon {node}")


async def uncordon(
    source: Source, screen: Screen, node: flags.Node, dry_run: flags.DryRun = False
) -> int:
    """End a cordon or a drain."""
    answer = await answer_to(source, {"type": "node.uncordon", "node": node}, dry_run)
    return acknowledge(screen, answer, f"uncordon {node}")


async def rebalance(
    source: Source,
    screen: Screen,
    workload: flags.Workload,
    level: Annotated[
        bool, typer.Option("--level", help="Also even its replicas out over zones, then nodes.")
    ] = False,
    dry_run: flags.DryRun = False,
) -> int:
    """Mend a workload's breaches and risks, in the fewest moves."""
    event = {"type": "workload.rebalance", "workload": workload, "level": level or None}
    answer = await answer_to(source, event, dry_run)
    status = acknowledge(screen, answer, f"rebalance {workload}")
    if not status and not answer["moves"]:
        screen.say(f"No move would mend {'or level ' * level}anything.")
    return status


def acknowledge(screen: Screen, answer: Json, subject: str) -> int:
    screen.show(answer, partial(decisions.ack, subject=subject))
    return status_of(answer)
