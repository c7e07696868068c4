"""The client's calls."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack, cast, overload

from placerd.client import fields, streams
from placerd.client.answers import Answers, Expectation, answer_to
from placerd.client.background import Background
from placerd.client.envelope import Envelope, envelope
from placerd.client.errors import QueryFailed, Timeout, WrongCell
from placerd.client.results import (
    Ack,
    Assignments,
    Change,
    Config,
    Decision,
    History,
    Listing,
    PlanProgress,
    Risk,
    typed,
    typed_answer,
    typed_assignments,
)
from placerd.client.sender import Delivery, Sender
from placerd.client.sharing import Queue, Usage
from placerd.model.values import Json
from placerd_consumers import Connection
from placerd_consumers.addresses import checked_cell, checked_servers
from placerd_consumers.tail import Tail
from placerd_consumers.topics import INPUT_TOPICS

if TYPE_CHECKING:
    from placerd.client.daemons import Daemons

_CALL_OPTIONS = fields.Call.__optional_keys__ | {"control"}
_REQUEST_OPTIONS = fields.Request.__optional_keys__


class Client:
    """Talks to one cell, from any number of tasks. It connects when a call first needs to.

    Questions go with the `token` to whichever daemon in `http` answers. Requests and commands go
    through Kafka or, with `over_http`, the same way as questions.
    """

    def __init__(
        self,
        kafka: str | Connection = "127.0.0.1:9092",
        *,
        cell: str = "main",
        http: str | Sequence[str] = "127.0.0.1:9464",
        token: str | None = None,
        timeout_s: float = 30,
        over_http: bool = False,
    ) -> None:
        self._connection = connection = Connection(kafka) if isinstance(kafka, str) else kafka
        _check("kafka", connection.servers, checked_servers)
        _check("cell", cell, checked_cell)
        self._cell = cell
        given = http.split(",") if isinstance(http, str) else http
        self._http = list(dict.fromkeys(filter(None, map(str.strip, given))))
        if not self._http:
            raise ValueError("http: expected one or more HOST:PORT")
        self.over_http = over_http
        self._token = token
        self._timeout_s = timeout_s
        self._tasks = Background()
        self._answers = Answers(connection, cell, self._tasks)
        self._senders: dict[str, Sender] = {
            topic: Sender(connection, cell, topic, self._tasks) for topic in INPUT_TOPICS
        }

    @classmethod
    def from_settings(
        cls,
        config: str | Path | None = None,
        *,
        timeout_s: float = 30,
        over_http: bool = False,
        **settings: object,
    ) -> Self:
        """A client set up as the daemon is: by these arguments, `PLACERD_*`, then a TOML file.

        Raises SettingsError.
        """
        from placerd.client.settings import ClientSettings  # pydantic is slow to import

        file = config or os.environ.get("PLACERD_CONFIG")
        found = ClientSettings.load(settings, Path(file) if file else None)
        return cls(
            found.connection,
            cell=found.cell,
            http=found.http,
            token=found.read_token(),
            timeout_s=timeout_s,
            over_http=over_http,
        )

    async def __aenter__(self) -> Self:
        self._tasks.is_open = True
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._tasks.close()

    async def send(
        self, event: Mapping[str, Any], *, control: bool = False, **options: Unpack[fields.Call]
    ) -> Decision | Change | Ack | None:
        """Send any event on its topic, and return its first answer, or None for a node's report.

        With `control`, a request goes on that topic whatever its fields.
        """
        return await self._exchange(event, control=control, **options)

    # Reports

    async def heartbeat(self, node: str, **report: Unpack[fields.Heartbeat]) -> None:
        """Register a node, or keep it online. Returns once Kafka has the report."""
        await self._call("node.heartbeat", report, node=node)

    async def replica_status(
        self,
        node: str,
        workload: str,
        replica: int,
        state: Literal["started", "unhealthy", "failed", "completed"],
        **report: Unpack[fields.ReplicaStatus],
    ) -> None:
        """Report that a replica serves, runs without serving, failed to start, or is done."""
        subject = {"node": node, "workload": workload, "replica": replica, "state": state}
        await self._call("replica.status", report, **subject)

    # Requests

    @overload
    async def place(self, workload: str, **spec: Unpack[fields.Place]) -> Decision: ...
    @overload
    async def place(
        self, workload: str, *, changes_only: bool, **spec: Unpack[fields.Place]
    ) -> Decision | Change: ...
    async def place(self, workload: str, **spec: Any) -> Decision | Change:
        """Create a workload or replace its spec. With `wait_s`, return how the wait ended."""
        return cast(Decision | Change, await self._call("workload.place", spec, workload=workload))

    async def scale(
        self,
        workload: str,
        replicas: int,
        *,
        control: bool = False,
        **options: Unpack[fields.Scale],
    ) -> Decision | Change:
        """Change only the count. Adding to a workload that has a `pin` needs `control`."""
        given = {**options, "control": control}
        answer = await self._call("workload.scale", given, workload=workload, replicas=replicas)
        return cast(Decision | Change, answer)

    async def release(self, workload: str, **options: Unpack[fields.Release]) -> Decision:
        """Remove a workload and free its room."""
        return cast(Decision, await self._call("workload.release", options, workload=workload))

    # Commands

    async def set_policy(self, **changes: Unpack[fields.Policy]) -> Ack:
        """Change these keys of the cell's policy."""
        policy = dict(changes)
        options = {name: policy.pop(name) for name in _REQUEST_OPTIONS & policy.keys()}
        return await self._command("policy.set", options, policy=policy)

    async def cordon(self, node: str | None = None, **options: Unpack[fields.Cordon]) -> Ack:
        """Keep new replicas off a node, or off all the nodes of a selection."""
        return await self._command("node.cordon", options, node=node)

    async def uncordon(self, node: str | None = None, **options: Unpack[fields.Cordon]) -> Ack:
        """End a cordon, a drain or the hold on a flapping node."""
        return await self._command("node.uncordon", options, node=node)

    async def drain(self, node: str | None = None, **options: Unpack[fields.Drain]) -> Ack:
        """Cordon a node or a selection, and start emptying it. The moves follow as decisions."""
        return await self._command("node.drain", options, node=node)

    async def remove_node(self, node: str, **options: Unpack[fields.Remove]) -> Ack:
        """Forget an empty node. With `retire` it comes back cordoned if it reports again."""
        return await self._command("node.remove", options, node=node)

    async def rebalance(self, workload: str, **options: Unpack[fields.Rebalance]) -> Ack:
        """Mend a workload's breaches and risks in the fewest moves. `level` also evens it out."""
        return await self._command("workload.rebalance", options, workload=workload)

    async def rebalance_fleet(
        self,
        goal: Literal["mend", "consolidate", "level", "fit"] = "mend",
        **options: Unpack[fields.FleetRebalance],
    ) -> Ack:
        """Start a plan for the fleet or a selection. The moves follow as decisions."""
        return await self._command("fleet.rebalance", options, goal=goal)

    async def cancel_plan(self, **options: Unpack[fields.Request]) -> Ack:
        """Drop what is left of the plan for the fleet."""
        return await self._command("fleet.cancel", options)

    async def move(self, workload: str, replica: int, **options: Unpack[fields.Move]) -> Ack:
        """Move one replica, `to` a node or else to the best other."""
        return await self._command("workload.move", options, workload=workload, replica=replica)

    async def restart(self, workload: str, **options: Unpack[fields.Request]) -> Ack:
        """Roll out a new revision with the same content."""
        return await self._command("workload.restart", options, workload=workload)

    async def promote(self, workload: str, **options: Unpack[fields.Request]) -> Ack:
        """Resume a rollout that is paused or halted."""
        return await self._command("workload.promote", options, workload=workload)

    async def revert(self, workload: str, **options: Unpack[fields.Request]) -> Ack:
        """Roll back to the last earlier spec that was wholly rolled out."""
        return await self._command("workload.revert", options, workload=workload)

    async def put_budget(
        self,
        name: str,
        selector: fields.Labels,
        max_unavailable: int | str,
        **options: Unpack[fields.Request],
    ) -> Ack:
        """Create or replace a budget over all the workloads that have these labels."""
        budget = {"name": name, "selector": selector, "max_unavailable": max_unavailable}
        return await self._command("budget.put", options, **budget)

    async def delete_budget(self, name: str, **options: Unpack[fields.Request]) -> Ack:
        return await self._command("budget.delete", options, name=name)

    async def put_quota(
        self, name: str, selector: fields.Labels, **quota: Unpack[fields.Quota]
    ) -> Ack:
        """Create or replace a quota over all the workloads that have these labels."""
        return await self._command("quota.put", quota, name=name, selector=selector)

    async def delete_quota(self, name: str, **options: Unpack[fields.Request]) -> Ack:
        return await self._command("quota.delete", options, name=name)

    async def put_pool(self, name: str, **pool: Unpack[fields.Pool]) -> Ack:
        """Create or replace a pool."""
        return await self._command("pool.put", pool, name=name)

    async def delete_pool(self, name: str, **options: Unpack[fields.Request]) -> Ack:
        return await self._command("pool.delete", options, name=name)

    async def put_rule(
        self,
        name: str,
        kind: Literal["node", "together", "apart"],
        workloads: fields.Names,
        **rule: Unpack[fields.Rule],
    ) -> Ack:
        """Create or replace a rule, unless that would add a conflict."""
        return await self._command("rule.put", rule, name=name, kind=kind, workloads=workloads)

    async def delete_rule(self, name: str, **options: Unpack[fields.Request]) -> Ack:
        return await self._command("rule.delete", options, name=name)

    async def put_profile(self, name: str, **profile: Unpack[fields.Profile]) -> Ack:
        """Create or replace a set of filters and weighers."""
        return await self._command("profile.put", profile, name=name)

    async def delete_profile(self, name: str, **options: Unpack[fields.Request]) -> Ack:
        return await self._command("profile.delete", options, name=name)

    # Reading

    @cached_property
    def daemons(self) -> "Daemons":
        from placerd.client.daemons import Daemons  # aiohttp is slow to load, and few need it

        return Daemons(self._http, self._cell, self._token)

    async def query(self, question: Mapping[str, Any]) -> Json:
        """The answer to any `query.*` event, over HTTP."""
        return await self.daemons.ask(question, self._timeout_s)

    async def assignments(
        self,
        node: str,
        after: int | None = None,
        wait_s: float = 0,
        *,
        timeout_s: float | None = None,
    ) -> Assignments:
        """All that a node must run, once that has changed since `after`, or after `wait_s`.

        `timeout_s` counts from the end of the wait.
        """
        limit_s = self._timeout_s if timeout_s is None else timeout_s
        return typed_assignments(await self.daemons.assignments(node, after, wait_s, limit_s))

    async def history(self, workload: str) -> History:
        """Its last changes, from the cell's own state."""
        return typed(History, await self.query({"type": "query.history", "workload": workload}))

    async def plan_progress(self) -> PlanProgress | None:
        """How far the latest plan for the fleet has got, if there has been one."""
        found = (await self.query({"type": "query.plan"}))["rebalance"]
        return typed(PlanProgress, found) if found else None

    async def config(self) -> Config:
        """The policy, and all else that commands have stored."""
        return typed(Config, await self.query({"type": "query.config"}))

    async def usage(self, by: str | None = None) -> Usage:
        """Each quota's use and, `by` a label, that of the workloads with each value of it."""
        return typed(Usage, await self.query({"type": "query.usage", "by": by}))

    async def queue(self, first: int = 100) -> Queue:
        """Who waits, in what order, and for what."""
        question = {"type": "query.workloads", "brief": True, "limit": first}
        return typed(Queue, await self.query(question))

    async def workloads(self, *, node: str | None = None, workload: str | None = None) -> Listing:
        """What is placed now. Pass its `as_of` to `decisions` to learn of every later change."""
        question = {"type": "query.workloads", "node": node, "workload": workload}
        listing = await self.query(question)
        for each in listing["workloads"]:
            await self._add_later_pages(each, question)
        return typed(Listing, listing)

    async def _add_later_pages(self, listed: Json, question: Json) -> None:
        """They may be newer than the first, which the changes since that one even out."""
        while start := listed.pop("next_replica", None):
            asked = question | {"workload": listed["workload"], "from_replica": start}
            for page in (await self.query(asked))["workloads"]:
                listed["placements"] += [p for p in page["placements"] if p["replica"] >= start]
                listed["next_replica"] = page.get("next_replica")

    @overload
    def decisions(self, *, after: int) -> AsyncGenerator[Decision, None]: ...
    @overload
    def decisions(
        self, *, after: int, changes: bool
    ) -> AsyncGenerator[Decision | Change, None]: ...
    def decisions(
        self, *, after: int, changes: bool = False
    ) -> AsyncGenerator[Decision | Change, None]:
        """Every decision whose seq is above `after`, once each, for ever; if asked, changes too."""
        tail = Tail(self._connection, self._cell, "decisions", after)
        return streams.decisions(tail, self._tasks, after, changes)

    def risks(self) -> AsyncGenerator[Risk, None]:
        """The risks that are firing now, then each change, for ever."""
        return streams.risks(Tail(self._connection, self._cell, "risks", 0), self._tasks)

    async def _command(self, type: str, given: Mapping[str, Any], **subject: object) -> Ack:
        return cast(Ack, await self._call(type, given, **subject))

    async def _call(
        self, type: str, given: Mapping[str, Any], **subject: object
    ) -> Decision | Change | Ack | None:
        event: Json = {**given, "type": type, **subject}
        options = {name: event.pop(name) for name in _CALL_OPTIONS & event.keys()}
        wait_s = event.get("wait_s")
        return await self._exchange(
            event, wait_s=max(wait_s, 0) if isinstance(wait_s, int | float) else 0, **options
        )

    async def _exchange(
        self,
        event: Mapping[str, Any],
        *,
        wait_s: float = 0,
        control: bool = False,
        timeout_s: float | None = None,
        traceparent: str | None = None,
    ) -> Decision | Change | Ack | None:
        sealed = envelope(event, traceparent, control)
        sender, delivery = self._senders[sealed.record.topic], Delivery(sealed.record)
        limit_s = self._timeout_s + wait_s if timeout_s is None else timeout_s
        if self.over_http and sealed.id:
            return await self._post(sealed, limit_s)
        expectation = Expectation(sealed.dry_run, outlasts_wait=wait_s > 0)
        try:
            async with asyncio.timeout(limit_s):
                if sealed.id is None:
                    await sender.deliver(delivery)
                    return None
                async with self._answers.expecting(sealed.id, expectation) as listener:
                    await sender.deliver(delivery)
                    return await answer_to(expectation, listener)
        except TimeoutError:
            outage = sender.outage or (self._answers.outage if sealed.id else None)
            raise _timeout(sealed, delivery, expectation, limit_s, outage) from outage

    async def _post(self, sealed: Envelope, limit_s: float) -> Decision | Change | Ack:
        record = sealed.record
        trace = record.traceparent.decode() if record.traceparent else None
        try:
            answer = await self.daemons.send(record.value or b"", trace, limit_s)
        except QueryFailed as failure:
            if failure.is_refusal or isinstance(failure, WrongCell):
                raise
            known = f"request {sealed.id!r} got no answer, and may yet take effect ({failure})"
            advice = f"It is safe to repeat with id={sealed.id!r}"
            raise Timeout(f"{known}. {advice}", sealed.id) from None
        return typed_answer(answer, record.traceparent)


def _check(name: str, value: str, check: Callable[[str], str]) -> None:
    try:
        check(value)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _timeout(
    sealed: Envelope,
    delivery: Delivery,
    expectation: Expectation,
    limit_s: float,
    outage: Exception | None,
) -> Timeout:
    accepted: bool | None = True
    if expectation.is_waiting:
        known = "it is still waiting for room, and may yet be placed"
    elif delivery.accepted.done():
        known = "Kafka accepted it but no answer came, so it may yet take effect"
    elif delivery.was_tried:
        accepted, known = (
            None,
            "it was sent but Kafka did not confirm it, so it may yet take effect",
        )
    else:
        accepted, known = False, "it was never sent"
    subject = f"request {sealed.id!r}" if sealed.id else "a report"
    message = f"{subject} timed out after {limit_s:g} s: {known}"
    message += f" ({outage})" if outage else ""
    if sealed.id:
        message += f". It is safe to repeat with id={sealed.id!r}"
    return Timeout(message, sealed.id, accepted)
