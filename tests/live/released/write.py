"""Have a release live through the story, and save its cell in a folder named after it.

Run it once for each release: python -m tests.live.released.write REVISION
"""

import os
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from placerd.local import local_servers
from tests.live.released import saved, story
from tests.support import LiveCell, wait_until
from tests.tools.against.sides import export

# With the release's clock set far back, every timer in the state is overdue from the first day,
# and the tests do not begin to take another path an hour or a day after the files were written.
LONG_AGO = datetime(2025, 1, 1, tzinfo=UTC)
SET_BACK = "import time\nreal = time.time_ns\ntime.time_ns = lambda: real() - {}\n"
SETTINGS = {"journal_s": 0.001, "checkpoint_s": 0.1, "lease_s": 2}


class Teller:
    """Sends events one at a time, since topics are not ordered among each other."""

    def __init__(self, cell, behind_ns):
        self.inputs = []
        self._cell = cell
        self._behind_ns = behind_ns

    def tell(self, events):
        for event in events:
            record = {
                "topic": saved.topic_of(event),
                "time_ms": (time.time_ns() - self._behind_ns) // 1_000_000,
                "event": event,
            }
            before = self._positions()
            saved.produce(self._cell, record)
            self.inputs.append(record)
            wait_until(lambda before=before: self._positions() != before, f"{event} to be stored")

    def _positions(self):
        return self._cell.redis.hget(self._cell.keys.summary, "positions")


def live_through_story(cell, teller, environment):
    daemon = cell.start_leader(environment=environment, **SETTINGS)
    teller.tell(story.until_silence())
    wait_until(lambda: not daemon.ask("query.nodes")["nodes"][0]["online"], "a node's silence")
    daemon.terminate()  # or the longer timeout that follows would end the silence
    daemon = cell.start_leader(environment=environment, **SETTINGS)
    teller.tell(story.middle())
    for record in teller.inputs:
        if request := record["event"].get("id"):
            assert cell.answer(request)["outcome"] != "invalid", cell.answer(request)
    daemon.terminate()
    # It commits but cannot publish, as it waits for a Redis replica that does not exist.
    daemon = cell.start_leader(environment=environment, redis_replicas=1, **SETTINGS)
    teller.tell(story.unpublished())
    daemon.kill()


def write(release, cell, scratch):
    folder = saved.HERE / release.name
    folder.mkdir(exist_ok=True)
    behind_ns = time.time_ns() - int(LONG_AGO.timestamp()) * 10**9
    (scratch / "sitecustomize.py").write_text(SET_BACK.format(behind_ns))
    now = {"PYTHONPATH": release.python_path}
    then = {"PYTHONPATH": f"{scratch}{os.pathsep}{release.python_path}"}

    saved.create_input_topics(cell)
    teller = Teller(cell, behind_ns)
    live_through_story(cell, teller, then)
    saved.write_lines(folder / "inputs.jsonl", teller.inputs)
    saved.save_redis(cell.redis, folder / "redis.tsv")
    saved.run_placerd(cell, "backup", folder / "cell.backup", environment=then)

    _, answers = saved.answers_before_leading(cell, story.QUESTIONS, environment=now)
    saved.write_lines(folder / "answers.jsonl", zip(story.QUESTIONS, answers, strict=True))
    repeats = saved.answers_to_repeats(cell, teller.inputs)
    saved.write_lines(folder / "repeats.jsonl", repeats.values())


def main(revision):
    with (
        local_servers() as servers,
        tempfile.TemporaryDirectory() as scratch,
        LiveCell(servers, Path(scratch), saved.CELL) as cell,
    ):
        write(export(revision), cell, Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
