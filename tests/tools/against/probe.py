"""All of this tool that touches an engine. Each side runs the copy in its own tree.

Keep its imports up to date and what it writes unchanged: other revisions' copies must write the
same. It takes one job a line on standard input and answers each with one line.
"""

import json
import sys
import time
from itertools import groupby
from pathlib import Path

from placerd.core import Cell
from placerd.core.exchange import read_ahead
from placerd.core.records.tables import TABLES
from placerd.core.replay import Replay
from placerd.model.times import read_time_ms
from placerd.service.pauses import short_collections
from placerd.store.encoding import pack_outputs, pack_records

BATCH = 1000
OFFERED_TOGETHER = 100
ALL_READINGS = 1_000_000
LISTINGS = ("nodes", "workloads", "rules", "risks", "domains")


def never():
    return False


class Transcript:
    """Lines for all that a cell publishes and for each change to what Redis holds."""

    def __init__(self, lines):
        self.lines = lines
        self.stored = {table: {} for table in TABLES}

    def say(self, *words):
        self.lines.append(b" ".join(w if type(w) is bytes else str(w).encode() for w in words))

    def failure(self, what, error):
        self.say("failure", repr(error))

    def take(self, batch):
        for output in batch.outputs:
            self.say("output", *output[:10])
        for table, records in sorted(batch.records.items()):
            held = self.stored[table]
            for key, record in sorted(records.items()):
                if held.get(key) != record:
                    held[key] = record
                    self.say("record", table, key, record)

    def reopen(self):
        """What a new daemon makes of the records."""
        cell = Cell()
        for table, held in self.stored.items():
            cell.load({table: {key: record for key, record in held.items() if record}})
        cell.loaded()
        for listing in LISTINGS:
            self.say("answer", json.dumps(cell.ask(b'{"type":"query.%b"}' % listing.encode())))


class Replayed(Replay):
    def __init__(self, transcript):
        super().__init__()
        self.cell.on_failure = transcript.failure
        self._transcript = transcript

    def on_batch(self):
        self.cell.checkpoint(ALL_READINGS)
        self._transcript.take(self.cell.batch())


def as_replay(events, transcript):
    replay = Replayed(transcript)
    for number, event in enumerate(events, 1):
        transcript.say("step replay", number, event)
        for line in replay.feed(event):
            if line.startswith(b'{"type":"answer"'):
                transcript.say("answer", line)


def envelope(event):
    """The topic of a line, or None if the daemon does not read it from one; and its time."""
    try:
        fields = json.loads(event)
        kind = str(fields["type"])
        time_ms = read_time_ms(fields["time"]) if "time" in fields else 0
    except Exception:  # the engine is to refuse it
        return "control", 0
    if kind == "clock" or kind.startswith("query."):
        return None, time_ms
    return "heartbeats" if kind in ("node.heartbeat", "replica.status") else "control", time_ms


def handle(cell, events, topic, now_ms):
    for start in range(0, len(events), OFFERED_TOGETHER):
        offered = enumerate(events[start : start + OFFERED_TOGETHER], start)
        inputs = [read_ahead(event, topic, 0, offset, now_ms) for offset, event in offered]
        while inputs:
            del inputs[: cell.handle_all(inputs, never)]


def follow_up(cell):
    cell.settle(never)
    cell.assess(never)


def as_daemon(events, transcript):
    """Neighbours of one topic and time share a batch, so that the shortcuts for runs are taken."""
    cell = Cell()
    cell.on_failure = transcript.failure
    cell.lead(0)
    now_ms = 0
    number = 1
    for (topic, time_ms), group in groupby(events, envelope):
        run = list(group)
        transcript.say("step daemon", number, *run)
        number += len(run)
        elapsed_ms = max(0, time_ms - now_ms)
        now_ms += elapsed_ms
        cell.advance(now_ms)
        cell.listened({0: elapsed_ms})
        if topic:
            handle(cell, run, topic, now_ms)
        follow_up(cell)
        if elapsed_ms and cell.survey_due():
            cell.begin_survey()
            cell.accept_survey(cell.survey())
        cell.checkpoint(ALL_READINGS)
        transcript.take(cell.batch())
        cell.commit()


def transcribe(story, target):
    events = Path(story).read_bytes().split(b"\n")
    lines = []
    for play in (as_replay, as_daemon):
        transcript = Transcript(lines)
        try:
            play(events, transcript)
            transcript.say("step reopen after", play.__name__)
            transcript.reopen()
        except Exception as error:  # one story's crash should not hide the others' results
            transcript.say("crash", repr(error))
    Path(target).write_bytes(b"\n".join(lines))


class Timed:
    """One cell that is fed as the daemon feeds it under a backlog."""

    def __init__(self):
        self._cell = Cell()
        self._cell.lead(0)

    def feed(self, topic, path):
        """The processor's seconds, and how many requests were placed."""
        cell = self._cell
        events = Path(path).read_bytes().split(b"\n")
        seconds = 0
        placed = 0
        for start in range(0, len(events), BATCH):
            started = time.process_time()
            cell.advance(0)
            handle(cell, events[start : start + BATCH], topic, 0)
            follow_up(cell)
            batch = cell.batch()
            pack_records(batch.records)
            pack_outputs(batch.outputs)
            cell.commit()
            seconds += time.process_time() - started
            placed += sum(output.outcome == "placed" for output in batch.outputs)
        return seconds, placed


def main():
    jobs = {"transcribe": transcribe, "feed": Timed().feed}
    with short_collections():
        for line in sys.stdin:
            job, *arguments = json.loads(line)
            print(json.dumps(jobs[job](*arguments)), flush=True)


if __name__ == "__main__":
    main()
