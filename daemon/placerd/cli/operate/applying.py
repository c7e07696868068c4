"""Sends a file's events so that each sees the effect of those before it."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator

from placerd.cli.operate.change import status_of
from placerd.cli.operate.errors import BAD_INPUT, REFUSED, UNREACHABLE, Failure
from placerd.cli.operate.files import Entry, refuse_mistakes, valid_events
from placerd.cli.operate.signature import Signature
from placerd.cli.operate.sources import Source
from placerd.cli.operate.syncing.repeats import Repeats
from placerd.cli.operate.views import decisions
from placerd.cli.screen import Json, Screen
from placerd.client import QueryFailed
from placerd.model.catalogue import COMMANDS, REPORTS, REQUESTS
from placerd.model.wording import counted

Step = tuple[Entry, Json]

_AT_ONCE = 1000
_HEARD_WITHIN_S = 60


def sendable(names: list[str], screen: Screen) -> list[Step]:
    steps = [(entry, raw) for entry, raw, _ in valid_events(names, screen)]
    known = REPORTS.keys() | REQUESTS.keys() | COMMANDS.keys()
    unsendable = [(entry, raw["type"]) for entry, raw in steps if raw["type"] not in known]
    refuse_mistakes([f"{entry.place}: {kind} is only for a replay" for entry, kind in unsendable])
    if not steps:
        raise Failure(BAD_INPUT, f"there are no events in {', '.join(names)}")
    return steps


def signed(steps: list[Step], by: Signature, screen: Screen) -> list[Step]:
    """An event with an id goes as written: with another actor or reason, a repeat is invalid."""
    answered = [event for _, event in steps if event["type"] not in REPORTS]
    if (by.actor or by.reason) and (kept := sum(e.get("id") is not None for e in answered)):
        screen.warn(
            f"--actor and --reason are left off {counted(kept, 'event')} with an id, so that "
            "the file stays safe to repeat. Write them into those events."
        )
    return [
        (entry, by.on(event) if event["type"] not in REPORTS and event.get("id") is None else event)
        for entry, event in steps
    ]


def _subject(event: Json) -> str:
    return str(event.get("workload") or event.get("node") or event.get("name") or "")


def _is_orderless(event: Json) -> bool:
    """Reports, and adoptions of whole workloads, end the same in any order."""
    if event["type"] != "workload.place":
        return event["type"] in REPORTS
    pin = event.get("pin")
    return isinstance(pin, str) or sum(map(bool, pin or ())) == event.get("replicas", 1) != 0


def _batches(steps: list[Step]) -> Iterator[list[Step]]:
    """The first goes alone, so that a server that is out of reach fails one call."""
    batch: dict[tuple[str, object], Step] = {}
    kind = None
    for number, step in enumerate(steps):
        event = step[1]
        about = _subject(event), event.get("replica")
        joins = _is_orderless(event) and event["type"] == kind and about not in batch
        if batch and not (joins and len(batch) < _AT_ONCE):
            yield list(batch.values())
            batch = {}
        batch[about] = step
        kind = event["type"] if number and _is_orderless(event) else None
    yield list(batch.values())


async def _catch_up(source: Source, seq: int) -> None:
    """The daemon that answers may be a standby, a little behind the leader."""
    give_up = time.monotonic() + _HEARD_WITHIN_S
    while (await source.ask("query.nodes", limit=0))["as_of"] < seq:
        if time.monotonic() > give_up:
            raise QueryFailed("the daemon is behind the leader")
        await asyncio.sleep(0.05)


class Applier:
    def __init__(self, source: Source, screen: Screen, dry_run: bool) -> None:
        self._source, self._screen, self._dry_run = source, screen, dry_run
        # A copy in memory takes events for real, so that a dry run there adds up.
        self._only_previews = dry_run and source.is_live
        self._outcomes = Counter[str]()
        self._repeats = Repeats()
        self._last_seq = 0

    async def run(self, steps: list[Step]) -> int:
        status, screen = 0, self._screen
        last_request = max(
            (n for n, s in enumerate(steps) if s[1]["type"] not in REPORTS), default=0
        )
        for batch in _batches(steps):
            done = self._outcomes.total()
            screen.progress(f"applying {batch[0][0].place}, {done:,} of {len(steps):,} done")
            try:
                answers = await self._send_batch(batch, is_relied_on=done < last_request)
            except BaseException:
                screen.warn(f"Stopped at {batch[0][0].place}, after {counted(done, 'event')}.")
                raise
            for (entry, event), answer in zip(batch, answers, strict=True):
                status = max(status, status_of(answer) if answer else 0)
                self._report(entry, event, answer)
        if stale := await self._stale_repeats():
            status = max(status, REFUSED)
        tally = ", ".join(f"{count:,} {outcome}" for outcome, count in self._outcomes.items())
        screen.say(f"{counted(len(steps), 'event')}: {tally}.")
        for line in stale:
            screen.warn(line)
        if stale:
            screen.warn("A repeated id changes nothing. Give new ids, or use `placerd sync`.")
        if self._dry_run:
            alone = " Each was judged without those before it." * self._only_previews
            screen.say(f"Dry run: nothing changed.{alone if len(steps) > 1 else ''}")
        return status

    async def _stale_repeats(self) -> list[str]:
        if not self._repeats:
            return []
        try:
            await _catch_up(self._source, self._last_seq)
            return await self._repeats.stale(self._source)
        except QueryFailed as error:
            self._screen.warn(f"Could not check that repeated ids are still in force: {error}")
            return []

    async def _send_batch(self, batch: list[Step], is_relied_on: bool) -> list[Json | None]:
        """Heartbeats have a topic of their own, so a request could overtake them."""
        events = [event for _, event in batch]
        nodes = [event["node"] for event in events if event["type"] == "node.heartbeat"]
        must_wait = nodes and is_relied_on and self._source.is_live and not self._dry_run
        before = await self._last_seen(nodes) if must_wait else {}
        answers = await asyncio.gather(*map(self._send, events))
        give_up = time.monotonic() + _HEARD_WITHIN_S
        while must_wait and nodes:
            seen = await self._last_seen(nodes)
            nodes = [node for node in nodes if seen.get(node) == before.get(node)]
            if nodes and time.monotonic() > give_up:
                problem = f"the daemon did not take the heartbeat of {nodes[0]}"
                raise Failure(UNREACHABLE, f"{problem}, so no more was sent; see dead-letters")
            await asyncio.sleep(0.05 if nodes else 0)
        return answers

    async def _last_seen(self, nodes: list[str]) -> dict[str, str]:
        answer = await self._source.ask("query.nodes", nodes=nodes)
        return {node["node"]: node["last_seen"] for node in answer["nodes"]}

    async def _send(self, event: Json) -> Json | None:
        if not self._only_previews:
            return await self._source.send(event)
        is_report = event["type"] in REPORTS
        return None if is_report else await self._source.send(event | {"dry_run": True})

    def _report(self, entry: Entry, event: Json, answer: Json | None) -> None:
        outcome = answer["outcome"] if answer else "valid" if self._dry_run else "sent"
        is_repeat = answer and answer.get("duplicate") and not status_of(answer)
        self._outcomes["sent before" if is_repeat else outcome] += 1
        if answer and (is_repeat or not self._only_previews):
            self._repeats.note(entry, event, answer)
            self._last_seq = max(self._last_seq, answer["seq"])
        result = {"file": entry.file, "line": entry.line, "type": event["type"]}
        result |= {"subject": _subject(event), "outcome": outcome, "answer": answer}
        if answer or self._screen.as_json:
            self._screen.show(result, decisions.applied)
