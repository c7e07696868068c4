"""`placerd rebalance`, of one workload or of the fleet."""

import sys
import time
from typing import Annotated

import typer

from placerd.cli.operate import flags
from placerd.cli.operate.change import acknowledge, answer_to, require_servers
from placerd.cli.operate.errors import BAD_INPUT, REFUSED, STILL_ROLLING, Failure
from placerd.cli.operate.picking import pick
from placerd.cli.operate.signature import Signature
from placerd.cli.operate.sources import Source
from placerd.cli.operate.views import decisions, words
from placerd.cli.screen import Json, Screen
from placerd.model.wording import counted
from placerd.model.words import Goal

_LOOK_EVERY_S = 0.5
_MOST_NODES_SHOWN = 20
_OF_FLEET = "For the fleet"


def _switch(name: str, meaning: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(name, help=meaning, rich_help_panel=_OF_FLEET)
    return option


async def rebalance(
    source: Source,
    screen: Screen,
    by: Signature,
    workload: Annotated[
        str | None,
        typer.Argument(metavar="[WORKLOAD]", help="With --goal fit, the one that waits."),
    ] = None,
    level: Annotated[
        bool, typer.Option("--level", help="Also even its replicas out over zones, then nodes.")
    ] = False,
    fleet: Annotated[bool, _switch("--fleet", "Show a plan, ask, and follow it.")] = False,
    goal: Annotated[
        Goal | None,
        typer.Option(
            metavar="GOAL",
            help=f"One of {', '.join(Goal)}.",
            show_default="mend",
            rich_help_panel=_OF_FLEET,
        ),
    ] = None,
    zone: flags.Zones = None,
    label: flags.NodeLabels = None,
    pattern: flags.Pattern = None,
    max_moves: Annotated[
        int | None,
        typer.Option(metavar="N", help="The most.", show_default="1000", rich_help_panel=_OF_FLEET),
    ] = None,
    yes: Annotated[bool, _switch("--yes", "Do not ask.")] = False,
    detach: Annotated[bool, _switch("--detach", "Start it, and do not follow.")] = False,
    follow: Annotated[bool, _switch("--follow", "Only follow the latest plan.")] = False,
    cancel: Annotated[bool, _switch("--cancel", "End the running plan.")] = False,
    deadline: flags.Deadline = None,
    dry_run: flags.DryRun = False,
) -> int:
    """Mend a workload's breaches and risks in the fewest moves, or rebalance the fleet."""
    is_picking = bool(zone or label) or pattern is not None
    is_planning = bool(goal or detach or is_picking) or max_moves is not None
    if not fleet:
        if is_planning or yes or follow or cancel or deadline is not None:
            raise Failure(BAD_INPUT, "only --level and --dry-run work without --fleet")
        if workload is None:
            raise Failure(BAD_INPUT, "name a workload, or give --fleet")
        return await _of_workload(source, screen, by, workload, level, dry_run)
    if level:
        raise Failure(BAD_INPUT, "--level is for one workload; the fleet has --goal level")
    if (follow or cancel) and (is_planning or workload or (follow and (cancel or dry_run))):
        raise Failure(BAD_INPUT, "--follow and --cancel each go alone, as they make no plan")
    if (workload is not None) != (goal is Goal.FIT):
        raise Failure(BAD_INPUT, "--goal fit needs a workload, and no other goal takes one")
    if follow:
        return await _follow(source, screen, None, deadline)
    if cancel:
        answer = await answer_to(source, by.on({"type": "fleet.cancel"}), dry_run)
        return _warning_of(screen, answer, acknowledge(screen, answer, "cancel the fleet's plan"))
    require_servers(source, dry_run)
    event = {"type": "fleet.rebalance", "goal": goal, "workload": workload, "max_moves": max_moves}
    if is_picking:
        event |= (await pick(source, None, zone, label, pattern)).fields
    subject = f"{goal or Goal.MEND} {workload or 'the fleet'}"
    plan = await answer_to(source, by.on(event), dry_run=True)
    if "error" in plan:
        return acknowledge(screen, plan, subject)
    screen.show(plan, _plan)
    if dry_run or not plan["moves"]:
        return 0
    if not (yes or _is_confirmed(screen)):
        raise Failure(REFUSED, "nothing was moved; --yes carries the plan out without asking")
    answer = await answer_to(source, by.on(event | {"if_plan": plan["plan"]}), dry_run=False)
    status = acknowledge(screen, answer if screen.as_json else answer | _UNLISTED, subject)
    return status if status or detach else await _follow(source, screen, answer, deadline)


_UNLISTED: Json = {"moves": [], "more_moves": 0}  # they have just been shown


async def _of_workload(
    source: Source, screen: Screen, by: Signature, workload: str, level: bool, dry_run: bool
) -> int:
    event = {"type": "workload.rebalance", "workload": workload, "level": level or None}
    answer = await answer_to(source, by.on(event), dry_run)
    status = acknowledge(screen, answer, f"rebalance {workload}")
    if not (status or answer["moves"] or "held" in answer):
        screen.say(f"No move would mend {'or level ' * level}anything.")
    return status


def _warning_of(screen: Screen, answer: Json, status: int = 0) -> int:
    for warning in answer.get("warnings", ()):
        screen.say(f"Note: {warning}.")
    return status


def _plan(screen: Screen, plan: Json) -> None:
    decisions.effects(screen, plan)
    moves = len(plan["moves"]) + plan.get("more_moves", 0)
    text = f"The plan has {counted(moves, 'move')}" if moves else "No move would gain anything"
    if emptied := plan["emptied"]:
        count = counted(len(emptied) + plan.get("more_emptied", 0), "node")
        text += f", and empties {count}: {words.some(emptied, _MOST_NODES_SHOWN)}"
    screen.say(f"{text}.")
    _warning_of(screen, plan)


def _is_confirmed(screen: Screen) -> bool:
    """Not with `typer.confirm`, which writes to standard output and swallows Ctrl-C."""
    screen.warn("Carry out this plan? [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


async def _follow(
    source: Source, screen: Screen, ack: Json | None, deadline_s: float | None
) -> int:
    """Without an `ack`, whichever plan is the latest."""
    import asyncio

    started, request, told = time.monotonic(), ack and ack["request"], None
    while True:
        answer = await source.ask("query.plan")
        progress = answer["rebalance"]
        if not ack or answer["as_of"] >= ack["seq"]:  # a standby may be a little behind
            if progress is None:
                raise Failure(REFUSED, "the fleet has had no plan")
            if (request := request or progress["request"]) != progress["request"]:
                raise Failure(
                    REFUSED, f"it has ended, and {progress['request']!r} has begun another"
                )
            if progress != told:
                screen.show(told := progress, _progress)
            if progress["state"] != "running":
                return REFUSED if progress["dropped"] else 0
        screen.progress("following the plan; Ctrl-C leaves it running, and --cancel ends it")
        if not source.is_live or (
            deadline_s is not None and time.monotonic() - started >= deadline_s
        ):
            raise Failure(STILL_ROLLING, "it goes on; `placerd rebalance --fleet --cancel` ends it")
        await asyncio.sleep(_LOOK_EVERY_S)


def _progress(screen: Screen, progress: Json) -> None:
    text = f"{progress['moved']:,} of {counted(progress['moves'], 'move')} made"
    text += f", {progress['dropped']:,} dropped" * bool(progress["dropped"])
    if "held" in progress:
        text += f"; it waits, as {progress['held']}"
    if "last_dropped" in progress and progress["state"] != "running":
        text += f"; the last that no longer held was {progress['last_dropped']}"
    screen.table([], [[words.state(progress["state"], 9), text]])
