"""Answering a command, or its dry run."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import TypeVar

import orjson

from placerd.core import decisions
from placerd.core.exchange import Output
from placerd.core.handlers.commands import Refused, apply_command
from placerd.core.scheduler import Scheduler
from placerd.core.state import Origin, State
from placerd.model.events.commands import Command, Rebalance
from placerd.model.outputs.published import Ack, WorkloadMove, WorkloadPlacement
from placerd.model.words import Outcome

T = TypeVar("T")

_MOST_CONFLICTS = 50
_MOST_STEPS = 2000
_LIST_BYTES = 300_000  # an ack has up to three lists


def take_command(scheduler: Scheduler, command: Command, origin: Origin) -> Outcome:
    state = scheduler.state
    mark = state.log.mark()
    published = len(state.outputs)
    trial = scheduler.runner.fork() if command.dry_run else None
    plan, refused = _attempt(state, command)
    if trial:
        trial.settle()
    decided = state.outputs[published:]
    if trial:
        state.log.undo_to(mark)
    ack = _acknowledge(state, command, refused)
    if plan:
        ack["plan"] = plan
    if trial or isinstance(command, Rebalance):
        _list_steps(ack, decided)
    decisions.publish(state, ack, origin)
    return ack["outcome"]


def _attempt(state: State, command: Command) -> tuple[str | None, Refused | None]:
    """Apply the command and name its plan, or change nothing and say why."""
    mark = state.log.mark()
    try:
        return apply_command(state, command), None
    except Refused as refused:
        state.log.undo_to(mark)
        return None, refused


def _acknowledge(state: State, command: Command, refused: Refused | None) -> Ack:
    ack = decisions.ack(state, command.id, Outcome.REJECTED if refused else Outcome.APPLIED)
    if command.dry_run:
        ack["dry_run"] = True
    if refused:
        ack["error"] = str(refused)
        if refused.conflicts:
            ack["conflicts"] = _first([c.as_json() for c in refused.conflicts], _MOST_CONFLICTS)
    return ack


def acknowledge_again(state: State, request_id: str, outcome: Outcome, origin: Origin) -> None:
    ack = decisions.ack(state, request_id, outcome)
    ack["duplicate"] = True
    if outcome != Outcome.APPLIED:
        ack["error"] = "this id was rejected before, and is not tried again"
    decisions.publish(state, ack, origin)


def _list_steps(ack: Ack, decided: Sequence[Output]) -> None:
    moves: list[WorkloadMove] = []
    removed: list[WorkloadPlacement] = []
    for steps in filter(None, (output.steps for output in decided)):
        moves += ({"workload": steps.workload, **move} for move in steps.moves)
        removed += ({"workload": steps.workload, **gone} for gone in steps.removed)
    ack["moves"] = _first(moves, _MOST_STEPS)
    if more := len(moves) - len(ack["moves"]):
        ack["more_moves"] = more
    ack["removed"] = _first(removed, _MOST_STEPS)
    if more := len(removed) - len(ack["removed"]):
        ack["more_removed"] = more


def _first(items: list[T], most: int) -> list[T]:
    """Up to `most` items, or fewer if they would make the ack too large to publish."""
    sizes = list(accumulate(len(orjson.dumps(item)) for item in items[:most]))
    return items[: bisect_right(sizes, _LIST_BYTES)]
