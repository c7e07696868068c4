"""A running cell: questions go to a daemon over HTTP, and all else through Kafka."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress

import aiohttp

from placerd.cli.connecting import flag_settings
from placerd.cli.operate.errors import BAD_INPUT, UNREACHABLE, Failure
from placerd.cli.operate.files import checked
from placerd.cli.operate.sources import is_decision, look_back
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
)
from placerd.client.settings import ClientSettings
from placerd.model.decode import parse
from placerd.model.errors import Invalid
from placerd.model.wording import counted
from placerd_consumers import KafkaUnavailable
from placerd_consumers.history import History, Logged, Span
from placerd_consumers.tail import output_in
from placerd_consumers.topics import existing_partitions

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
        is_invalid, problem = str(error).partition(" answered 400: ")[1:]
        raise Failure(BAD_INPUT if is_invalid else UNREACHABLE, problem or str(error)) from None
    except (KafkaUnavailable, FellBehind, Timeout) as error:
        raise Failure(UNREACHABLE, str(error)) from None


class Live:
    is_live = True

    def __init__(self, settings: ClientSettings, screen: Screen, timeout_s: float) -> None:
        self._settings, self._screen, self._timeout_s = settings, screen, timeout_s
        self._is_daemon_checked = self._is_kafka_checked = False
        self.client = Client(
            settings.connection,
            cell=settings.cell,
            http=settings.http,
            token=settings.read_token(),
            timeout_s=timeout_s,
        )

    async def health(self) -> Json:
        address, cell = self._settings.http, self._settings.cell
        url = (address if "://" in address else f"http://{address}").rstrip("/") + "/readyz"
        timeout = aiohttp.ClientTimeout(self._timeout_s)
        try:
            async with aiohttp.request("GET", url, timeout=timeout) as reply:
                health = parse(await reply.read())
            served = health["cell"]
        except (Invalid, KeyError):
            raise Failure(UNREACHABLE, f"{url} is not a placerd daemon's; check --http") from None
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            cause = str(getattr(error, "os_error", error)) or "timed out"
            raise Failure(UNREACHABLE, f"no daemon at {address}: {cause}", _NO_DAEMON) from None
        if served != cell:  # or a command would look at one cell and change another
            problem = f"the daemon at {address} serves the cell {served}, not {cell}"
            raise Failure(BAD_INPUT, f"{problem}; give --cell {served}, or another --http")
        self._is_daemon_checked = True
        return health

    async def ask(self, type: str, **fields: object) -> Json:
        checked(question := {"type": type, **fields})
        if not self._is_daemon_checked:
            await self.health()
        if type == "query.workloads" and fields.keys() <= {"node", "workload"}:
            return (await self.client.workloads(**fields)).raw  # type: ignore[arg-type]
        return await self.client.query(question)

    async def _require_kafka(self) -> None:
        """The client would try until its time is up, which is slow to show a wrong address."""
        if not self._is_kafka_checked:
            self._is_kafka_checked, connection = True, self._settings.connection
            async with connection.admin() as admin:
                await existing_partitions(connection, admin, self._settings.cell, "decisions")

    async def send(self, event: Json, outlast_wait: bool = False) -> Json | None:
        checked(event)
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
