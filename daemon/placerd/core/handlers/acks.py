"""Answering a command, or its dry run."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import TypeVar, cast

import orjson

from placerd.core import decisions, marks, publishing
from placerd.core.exchange import Output
from placerd.core.handlers.commands import APPLIERS, Applied, Refused
from placerd.core.scheduler import Scheduler
from placerd.core.state import Origin, State
from placerd.model.events.base import Request
from placerd.model.events.commands import Command, Move, Rebalance
from placerd.model.outputs.published import Ack
from placerd.model.values import Json
from placerd.model.words import Outcome

T = TypeVar("T")

_MOST_CONFLICTS = 50
_MOST_STEPS = 2000
_LIST_BYTES = 240_000  # an ack has up to four lists


def take_command(scheduler: Scheduler, command: Command, origin: Origin) -> Outcome:
    state = scheduler.state
    mark = state.log.mark()
    published = len(state.outputs)
    trial = scheduler.runner.fork() if command.dry_run else None
    applied, refused = _attempt(state, command)
    held = applied.held
    if trial:
        trial.settle()
        held = held or trial.first_held(applied.nodes or ())
    decided = state.outputs[published:]
    if trial:
        state.log.undo_to(mark)
    ack = _acknowledge(state, command, refused)
    if applied.plan:
        ack["plan"] = applied.plan
    if applied.nodes is not None:
        _add_list(ack, "nodes", applied.nodes, len(applied.nodes))
    if applied.warning:
        ack["warnings"] = [applied.warning]
    if held:
        ack["held"] = str(held)
    if trial or isinstance(command, Rebalance | Move):
        _list_steps(ack, decided)
    if applied.moves is not None and applied.emptied is not None:
        _add_list(ack, "moves", applied.moves, _MOST_STEPS)
        _add_list(ack, "emptied", applied.emptied, len(applied.emptied))
    publishing.publish(state, ack, origin)
    return ack["outcome"]


def _attempt(state: State, command: Command) -> tuple[Applied, Refused | None]:
    """Apply the command, or change nothing and say why."""
    mark = state.log.mark()
    try:
        if why := marks.objection(state, command):
            raise Refused(why)
        applied = APPLIERS[type(command)](state, command)
        marks.note(state, command)
        return applied or Applied(), None
    except Refused as refused:
        state.log.undo_to(mark)
        return Applied(), refused.with_traceback(None)


def _acknowledge(state: State, command: Command, refused: Refused | None) -> Ack:
    ack = decisions.ack(state, command.id, Outcome.REJECTED if refused else Outcome.APPLIED)
    decisions.add_author(ack, command)
    if command.dry_run:
        ack["dry_run"] = True
    if refused:
        ack["error"] = str(refused)
        if refused.conflicts:
            ack["conflicts"] = _first([c.as_json() for c in refused.conflicts], _MOST_CONFLICTS)
    return ack


def acknowledge_again(state: State, command: Request, outcome: Outcome, origin: Origin) -> None:
    ack = decisions.ack(state, command.id, outcome)
    decisions.add_author(ack, command)
    ack["duplicate"] = True
    if outcome != Outcome.APPLIED:
        ack["error"] = "this id was rejected before, and is not tried again"
    publishing.publish(state, ack, origin)


def _list_steps(ack: Ack, decided: Sequence[Output]) -> None:
    for name in ("moves", "removed", "stopped"):
        items = [
            {"workload": steps.workload, **item}
            for steps in filter(None, (output.steps for output in decided))
            for item in getattr(steps, name)
        ]
        if items or name != "stopped":
            _add_list(ack, name, items, _MOST_STEPS)


def _add_list(ack: Ack, name: str, items: list[T], most: int) -> None:
    fields = cast(Json, ack)
    fields[name] = _first(items, most)
    if more := len(items) - len(fields[name]):
        fields[f"more_{name}"] = more


def _first(items: list[T], most: int) -> list[T]:
    """Up to `most` items, or fewer if they would make the ack too large to publish."""
    sizes = list(accumulate(len(orjson.dumps(item)) for item in items[:most]))
    return items[: bisect_right(sizes, _LIST_BYTES)]
