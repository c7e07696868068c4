"""A running cell: questions go to a daemon over HTTP, and all else through Kafka."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress

from placerd.cli.connecting import flag_settings
from placerd.cli.operate.errors import BAD_INPUT, UNREACHABLE, Failure
from placerd.cli.operate.files import checked
from placerd.cli.operate.sources import Extent, in_order, is_decision, look_back
from placerd.cli.operate.where import Where
from placerd.cli.screen import Json, Screen
from placerd.client import (
    Change,
    Client,
    Decision,
    FellBehind,
    QueryFailed,
    Risk,
    SettingsError,
    Timeout,
    WrongCell,
)
from placerd.client.settings import ClientSettings
from placerd.model.catalogue import REPORTS
from placerd.model.decode import parse
from placerd.model.errors import Invalid
from placerd.model.wording import counted
from placerd_consumers import KafkaUnavailable
from placerd_consumers.history import History, Logged, Span
from placerd_consumers.tail import output_in
from placerd_consumers.topics import existing_partitions

_STATUS_WITHIN_S = 5
_NO_DAEMON = "name one with --http, start one with `placerd dev`, or use --from"


@asynccontextmanager
async def connected(where: Where, screen: Screen) -> AsyncIterator["Live"]:
    flags = flag_settings(where.assignments, kafka=where.kafka, cell=where.cell, http=where.http)
    try:
        settings = ClientSettings.load(flags, where.config)
        live = Live(settings, screen, where.timeout)
        async with live.client:
            yield live
    except SettingsError as error:
        raise Failure(BAD_INPUT, str(error)) from None
    except QueryFailed as error:
        raise _failure(error) from None
    except (KafkaUnavailable, FellBehind, Timeout) as error:
        raise Failure(UNREACHABLE, str(error)) from None


def _failure(error: QueryFailed) -> Failure:
    if isinstance(error, WrongCell):
        return Failure(BAD_INPUT, f"{error}; give --cell {error.served}, or another --http")
    if error.status == 400:
        return Failure(BAD_INPUT, error.problem)
    if error.status in (401, 403):
        return Failure(BAD_INPUT, error.problem, "a token is given as PLACERD_TOKEN or token_file")
    return Failure(UNREACHABLE, str(error), *[_NO_DAEMON] * (error.status is None))


class Live:
    is_live = True

    def __init__(self, settings: ClientSettings, screen: Screen, timeout_s: float) -> None:
        self._settings, self._screen, self._timeout_s = settings, screen, timeout_s
        self._is_way_chosen = self._is_kafka_checked = False
        self._stamp: Json = {}
        self.client = Client(
            settings.connection,
            cell=settings.cell,
            http=settings.http,
            token=settings.read_token(),
            timeout_s=timeout_s,
        )

    async def health(self) -> Json:
        return await self.client.daemons.health(self._timeout_s)

    async def ask(self, type: str, **fields: object) -> Json:
        checked(question := {"type": type, **fields})
        if type == "query.workloads" and fields.keys() <= {"node", "workload"}:
            return (await self.client.workloads(**fields)).raw  # type: ignore[arg-type]
        return await self.client.query(question)

    async def stamp(self) -> Json:
        await self._choose_way()
        return self._stamp

    async def _choose_way(self) -> None:
        """Only a daemon can stamp a `write` token's owner and labels on a request."""
        named = self._settings.model_fields_set & {"kafka", "http"}
        if self._is_way_chosen or named == {"kafka"} or not self._settings.read_token():
            return
        try:
            status = await self.client.daemons.status(min(self._timeout_s, _STATUS_WITHIN_S))
            if (token := status.get("caller", {})).get("role") == "write":
                self._stamp = {"owner": token["owner"], "labels": token["labels"]}
                self.client.over_http = True
        except QueryFailed as error:
            is_outage = not (error.is_refusal or isinstance(error, WrongCell))
            if not (is_outage and "kafka" in named):
                raise
        self._is_way_chosen = True

    async def _require_kafka(self) -> None:
        """The client would try until its time is up, which is slow to show a wrong address."""
        if not self._is_kafka_checked:
            self._is_kafka_checked, connection = True, self._settings.connection
            async with connection.admin() as admin:
                await existing_partitions(connection, admin, self._settings.cell, "decisions")

    async def send(self, event: Json, outlast_wait: bool = False) -> Json | None:
        checked(event)
        await self._choose_way()
        if self.client.over_http and event["type"] not in REPORTS:
            answer = await self.client.send(event)
            return answer.raw if answer else None
        await self._require_kafka()
        if outlast_wait:
            return (await self.client.place(**event)).raw
        answer = await self.client.send(event, control=await self._scales_pinned(event))
        return answer.raw if answer else None

    async def _scales_pinned(self, event: Json) -> bool:
        """Only that needs the control topic, which not everyone who may scale can write."""
        if event["type"] != "workload.scale":
            return False
        listing = await self.ask("query.workloads", workload=event["workload"], limit=1)
        return any("pin" in each["spec"] for each in listing["workloads"])

    @asynccontextmanager
    async def _history(self, *topics: str) -> AsyncIterator[tuple[History, list[Span]]]:
        self._screen.progress(f"searching {' and '.join(topics)}")
        async with History.open(self._settings.connection, self._settings.cell, *topics) as history:
            yield history, await history.spans(topics)

    async def latest_decision(self, workload: str, generation: int, depth: int) -> Json | None:
        def is_wanted(record: Logged) -> bool:
            output = output_in(record.value) if record.key == workload.encode() else {}
            return is_decision(output) and output["seq"] >= generation

        async with self._history("decisions") as (history, spans):
            if found := await look_back.newest(history, spans, depth, is_wanted):
                return max((output_in(each.value) for each in found), key=lambda o: o["seq"])
            older = generation and await look_back.output_numbered(history, spans, generation)
        if older:
            self._screen.warn(
                "This is its last change. A later rejection would be over "
                f"{counted(depth, 'decision')} back; raise --search to look for one."
            )
        return older or None

    async def request_of(self, decision: Json, depth: int) -> Json | None:
        def is_wanted(record: Logged) -> bool:
            with suppress(Invalid):
                event = parse(record.value)
                if event.get("id") == decision["request"] and not event.get("dry_run"):
                    return bool(checked(event))
            return False

        async with self._history("requests", "control") as (history, spans):
            found = await look_back.newest(history, spans, depth, is_wanted)
        return parse(found[0].value) if found else None

    async def dead_letters(self, count: int) -> list[Json]:
        async with self._history("dead-letters") as (history, spans):
            return await look_back.last_outputs(history, spans, count)

    async def past(self, since_ms: int, extent: Extent) -> AsyncGenerator[Json, None]:
        async with self._history("decisions") as (history, spans):
            async for output in in_order.outputs(history, spans, since_ms, extent):
                yield output

    async def news(self, after: int | None) -> AsyncGenerator[Json, None]:
        if after is None:
            after = (await self.ask("query.risks"))["as_of"]
        await self._require_kafka()
        streams: list[AsyncGenerator[Decision | Change | Risk, None]] = [
            self.client.decisions(after=after, changes=True),
            self.client.risks(),
        ]
        async with aclosing(streams[0]), aclosing(streams[1]):
            pending = {asyncio.ensure_future(anext(stream)): stream for stream in streams}
            try:
                while True:
                    done, _ = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
                    for task in done:
                        stream = pending.pop(task)
                        if (output := task.result()).seq > after:
                            yield output.raw
                        pending[asyncio.ensure_future(anext(stream))] = stream
            finally:
                for task in pending:
                    task.cancel()
                await asyncio.gather(*pending, return_exceptions=True)
