"""Plans for the fleet are made in a child, while requests and heartbeats go on."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import NoReturn

import orjson

from placerd.core import Cell
from placerd.core.exchange import Input, event_in
from placerd.model.events.commands import FleetRebalance
from placerd.model.values import Json
from placerd.service.context import Context
from placerd.service.snapshots import Snapshot, SnapshotFailed


class Planner:
    """The command stays unread in Kafka until its plan is made, so a new leader starts again."""

    def __init__(self, context: Context, cell: Cell) -> None:
        self._context = context
        self._cell = cell
        self._command: FleetRebalance | None = None
        self._is_made = False
        self._plan: Json | None = None
        self._asked = asyncio.Event()

    def handle(self, records: Sequence[Input], out_of_time: Callable[[], bool]) -> int:
        """As `Cell.handle_all`, but it takes none while the first waits for its plan."""
        cell = self._cell
        if records[0].topic != "control":
            return cell.handle_all(records, out_of_time)
        first = records[0]
        if first.event is None:  # it was too long to be read ahead
            first = first._replace(event=event_in(first.value, first.topic))
        if not isinstance(first.event, FleetRebalance):
            clear = [first]
            for record in records[1:]:
                if record.event is None or isinstance(record.event, FleetRebalance):
                    break
                clear.append(record)
            return cell.handle_all(clear, out_of_time)
        if not self._is_made and cell.would_plan(first.event):
            self._command = first.event
            return 0
        plan, self._plan, self._is_made = self._plan, None, False
        cell.handle_planned(first, plan)
        return 1

    def after_step(self) -> None:
        """Call it on the event loop."""
        if self._command:
            self._asked.set()

    async def plan_for_ever(self, on_made: Callable[[], None]) -> NoReturn:
        context = self._context
        while True:
            await self._asked.wait()
            try:
                async with context.copy.lock:
                    assert self._command
                    snapshot = Snapshot(partial(self._cell.plan, self._command), is_urgent=True)
                reply = await snapshot.result(context.settings.simulation_timeout_s)
            except SnapshotFailed as error:  # the command will make its own plan
                context.report_failure("planning beside the decisions", error)
                reply = b"null"
            async with context.copy.lock:
                self._command, self._plan, self._is_made = None, orjson.loads(reply), True
                self._asked.clear()
                on_made()
