"""A cell in memory, made from a backup, from events, or from a backup and then events."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

import orjson

from placerd.cli.operate.errors import BAD_INPUT, Failure
from placerd.cli.operate.files import Entry, checked, entries, refuse_mistakes, with_id
from placerd.cli.operate.sources import Extent, is_decision
from placerd.cli.screen import Json, Screen
from placerd.core import Cell
from placerd.core.replay import Replay
from placerd.model.decode import parse
from placerd.model.errors import Invalid
from placerd.model.outputs.changes import joined
from placerd.model.repeats import refuse_repeated_keys
from placerd.model.times import read_time_ms
from placerd.model.values import encoded
from placerd.model.wording import UNTIMED, listed
from placerd.placement.applied import PluginError
from placerd.recovery import RecoveryError
from placerd.recovery.backup_file import is_backup, load_backup

_NOT_IN_A_BACKUP = "A backup holds no decisions, so those before it are not shown."


class Offline:
    """Files with a mistake answer nothing but `dead_letters`, as the answer could mislead."""

    is_live = False

    def __init__(self, names: list[str], screen: Screen) -> None:
        self._screen = screen
        self._ids = (f"unnamed-{number}" for number in count(1))
        self._outputs: list[bytes] = []
        self._letters: list[Json] = []
        self._requests: dict[str, bytes] = {}
        try:
            backups = [name for name in names if is_backup(Path(name))]
            if backups not in ([], names[:1]):
                raise Failure(BAD_INPUT, "only the first --from may be a backup")
            self._player = Replay(load_backup(Path(names[0])) if backups else Cell())
        except (RecoveryError, PluginError, OSError) as error:
            raise Failure(BAD_INPUT, str(error)) from None
        self._has_backup = bool(backups)
        for entry in entries(names[len(backups) :], screen):
            self._play(entry)
        state = self._player.cell.state
        if untimed := [node.name for node in state.fleet.nodes if node.is_untimed(state.now_ms)]:
            screen.warn(f"{listed(sorted(untimed))}: offline, as {UNTIMED}")

    def _play(self, entry: Entry) -> None:
        value = entry.value
        with suppress(Invalid, TypeError):  # the engine reports it
            raw = parse(value)
            refuse_repeated_keys(raw, value)  # before an id is added, which would hide them
            if (named := with_id(raw, next(self._ids))) is not raw:
                value = encoded(named)
            if named.get("type") == "workload.place" and not named.get("dry_run"):
                self._requests.setdefault(named["id"], value)
        for line in self._player.feed(value, {"file": entry.file, "line": entry.line}):
            if line.startswith(b'{"type":"dead_letter"'):
                self._letters.append(orjson.loads(line))
            elif not line.startswith(b'{"type":"ack"'):
                self._outputs.append(line)
                if b'"outcome":"rejected"' in line:
                    self._warn_of_update(entry, orjson.loads(line))
            elif (ack := orjson.loads(line))["outcome"] == "rejected":
                self._screen.warn(f"{entry.place}: the command was rejected: {ack['error']}")

    def _warn_of_update(self, entry: Entry, output: Json) -> None:
        """The workload goes on as it was, so a listing would pass for the update's result."""
        if is_decision(output) and output["outcome"] == "rejected" and output["generation"]:
            update = f"the update of {output['workload']}"
            self._screen.warn(f"{entry.place}: {update} was rejected: {output['why']}")

    def _require_sound_files(self) -> None:
        refuse_mistakes(
            ["{file}:{line}: ".format_map(each["source"]) + each["error"] for each in self._letters]
        )

    def _feed(self, event: Json) -> list[Json]:
        self._require_sound_files()
        checked(event)
        return joined(map(orjson.loads, self._player.feed(encoded(event))))

    async def health(self) -> Json:
        state = self._player.cell.state
        health = {"ok": True, "cell": state.name, "role": None, "problems": {}}
        return health | {"pause_moves": state.policy.pause_moves}

    async def stamp(self) -> Json:
        return {}

    async def ask(self, type: str, **fields: object) -> Json:
        outputs = self._feed({"type": type, **fields})
        answer = next(each for each in outputs if each["type"] == "answer")
        if "error" in answer:
            raise Failure(BAD_INPUT, answer["error"])
        return answer

    async def send(self, event: Json, outlast_wait: bool = False) -> Json | None:
        event = with_id(event, next(self._ids))
        outputs = self._feed(event)
        answers = (
            each for each in outputs if each["type"] in ("decision", "change", "preview", "ack")
        )
        return next((a for a in answers if a["request"] == event.get("id", "")), None)

    def _published(self, newest_first: bool = False) -> Iterator[Json]:
        self._require_sound_files()
        return map(orjson.loads, reversed(self._outputs) if newest_first else self._outputs)

    async def latest_decision(self, workload: str, generation: int, depth: int) -> Json | None:
        decisions = filter(is_decision, self._published(newest_first=True))
        return next((each for each in decisions if each["workload"] == workload), None)

    async def request_of(self, decision: Json, depth: int) -> Json | None:
        value = self._requests.get(decision["request"])
        return parse(value) if value else None

    async def dead_letters(self, count: int) -> list[Json]:
        if self._has_backup:
            self._screen.warn("A backup holds no dead letters, so those of its cell are not shown.")
        return self._letters[-count:]

    async def past(self, since_ms: int, extent: Extent) -> AsyncGenerator[Json, None]:
        extent.total, extent.gap = len(self._outputs), _NOT_IN_A_BACKUP * self._has_backup
        for output in self._published():
            extent.read += 1
            if read_time_ms(output["time"]) >= since_ms:
                yield output

    async def news(self, after: int | None) -> AsyncGenerator[Json, None]:
        if self._has_backup:
            self._screen.warn(_NOT_IN_A_BACKUP)
        for output in joined(self._published()):
            if (is_decision(output) or output["type"] == "risk") and output["seq"] > (after or 0):
                yield output
