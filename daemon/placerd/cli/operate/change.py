"""Commands that send one request or command."""

from functools import partial
from typing import Annotated

import typer

from placerd.cli.operate import flags
from placerd.cli.operate.claims import Claim
from placerd.cli.operate.errors import BAD_INPUT, REFUSED, Failure
from placerd.cli.operate.signature import Signature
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


def _whose(owner: str | None, take_over: bool) -> Json:
    return {"owner": owner, "take_over": take_over or None}


async def place(
    source: Source,
    screen: Screen,
    by: Signature,
    claim: Claim,
    workload: flags.Workload,
    replicas: flags.Replicas = "1",
    cpu: flags.Cpu = None,
    memory: flags.Memory = None,
    disk: flags.Disk = None,
    gpu: flags.Gpu = None,
    gpu_model: flags.GpuModels = None,
    gpu_memory: flags.GpuMemory = None,
    needs: flags.Needs = None,
    selector: flags.Selector = None,
    pattern: flags.Pattern = None,
    labels: flags.OwnLabels = None,
    spread: flags.Spread = None,
    replace_lost: Annotated[
        bool, typer.Option("--replace-lost", help="Move replicas off nodes that are lost.")
    ] = False,
    no_fence: Annotated[
        bool, typer.Option("--no-fence", help="With --replace-lost: two copies do no harm.")
    ] = False,
    alert: Annotated[
        str | None,
        typer.Option(metavar="LEVEL", help="Its risks' highest: critical, warn or info."),
    ] = None,
    max_unavailable: flags.MaxUnavailable = None,
    max_surge: flags.MaxSurge = None,
    canary: flags.Canary = None,
    rollout_deadline: flags.RolloutDeadline = None,
    auto_revert: flags.AutoRevert = False,
    changes_only: Annotated[
        bool, typer.Option("--changes-only", help="Publish changes, and never the whole set.")
    ] = False,
    wait: Annotated[float, typer.Option(metavar="SECONDS", help="Wait this long for room.")] = 0,
    owner: flags.Owner = None,
    take_over: flags.TakeOver = False,
    request_id: flags.RequestId = None,
    dry_run: flags.DryRun = False,
) -> int:
    """Place a workload, or replace the whole of its spec."""
    from placerd.cli.slips import bare_sizes

    if claim.reserve and not wait:
        raise Failure(BAD_INPUT, "--reserve holds room while it waits, so it needs --wait")
    if not wait < float("inf"):
        raise Failure(BAD_INPUT, "--wait must be a number of seconds")
    if not (rollout_deadline or 0) < float("inf"):
        raise Failure(BAD_INPUT, "--rollout-deadline must be a number of seconds")
    basic, card = (cpu, memory, disk, gpu), (gpu_model, gpu_memory)
    event = flags.spec_of(
        screen, replicas, basic, card, needs, selector, pattern, labels, spread, bool(claim.role)
    )
    if claim.role and replicas == "1":
        del event["replicas"]
    event |= (claimed := claim.fields())
    for slip in bare_sizes(claimed):
        screen.warn(slip)
    event |= {"type": "workload.place", "id": request_id, "workload": workload, "wait_s": wait}
    event |= {"on_node_loss": "replace" if replace_lost else None, "explain": _EXPLAINED_NODES}
    event |= _whose(owner, take_over)
    event |= {"changes_only": changes_only or None, "fence": False if no_fence else None}
    event |= {
        "alert": alert,
        "max_unavailable": max_unavailable and flags.count_of(max_unavailable),
    }
    rollout = {"max_surge": max_surge, "canary": canary, "deadline_s": rollout_deadline}
    rollout["auto_revert"] = auto_revert or None
    event["rollout"] = {key: value for key, value in rollout.items() if value is not None} or None
    screen.doing = "waiting for room; the request outlives Ctrl-C" if wait else screen.doing
    answer = await answer_to(source, by.on(event), dry_run, outlast_wait=wait > 0)
    screen.show(answer, decisions.brief)
    return status_of(answer)


async def release(
    source: Source,
    screen: Screen,
    by: Signature,
    workload: flags.Workload,
    owner: flags.Owner = None,
    take_over: flags.TakeOver = False,
    request_id: flags.RequestId = None,
    dry_run: flags.DryRun = False,
) -> int:
    """Remove a workload and free its room."""
    event = {"type": "workload.release", "id": request_id, "workload": workload}
    event |= _whose(owner, take_over)
    screen.show(answer := await answer_to(source, by.on(event), dry_run), decisions.brief)
    return status_of(answer)


async def scale(
    source: Source,
    screen: Screen,
    by: Signature,
    workload: flags.Workload,
    replicas: Annotated[int, typer.Argument(metavar="REPLICAS", help="How many it should have.")],
    owner: flags.Owner = None,
    take_over: flags.TakeOver = False,
    request_id: flags.RequestId = None,
    dry_run: flags.DryRun = False,
) -> int:
    """Change how many replicas a workload has, and nothing else."""
    event = {"type": "workload.scale", "id": request_id, "workload": workload}
    event |= _whose(owner, take_over)
    answer = await answer_to(source, by.on(event | {"replicas": replicas}), dry_run)
    screen.show(answer, decisions.brief)
    return status_of(answer)


async def move(
    source: Source,
    screen: Screen,
    by: Signature,
    workload: flags.Workload,
    replica: Annotated[int, typer.Argument(metavar="REPLICA", help="The replica's number.")],
    to: Annotated[
        str | None, typer.Option(metavar="NODE", help="Where to.", show_default="the best other")
    ] = None,
    request_id: flags.RequestId = None,
    dry_run: flags.DryRun = False,
) -> int:
    """Move one replica, if the checks and its budgets allow."""
    event = {"type": "workload.move", "id": request_id, "workload": workload}
    answer = await answer_to(source, by.on(event | {"replica": replica, "to": to}), dry_run)
    return acknowledge(screen, answer, f"move {workload}/{replica}")


def acknowledge(screen: Screen, answer: Json, subject: str) -> int:
    screen.show(answer, partial(decisions.ack, subject=subject))
    return status_of(answer)
