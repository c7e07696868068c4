"""The files in a release's folder, and putting them into servers.

inputs.jsonl    the records of the input topics, to which the stored positions point
redis.tsv       the Redis commands that make the keys again, with other bytes than ASCII escaped
cell.backup     what `placerd backup` wrote of the same state
answers.jsonl   each question, with the release's answer on that state
repeats.jsonl   the release's answer to each request, when it was sent again much later
"""

import json
import os
import subprocess
from pathlib import Path

from confluent_kafka.admin import NewTopic

from placerd_consumers.topics import INPUT_TOPICS
from tests.live.released.story import TRACEPARENT
from tests.support import wait_until
from tests.support.command import PLACERD

HERE = Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/redis.tsv"))
CELL = "released"
_PREFIX = f"placerd:{{{CELL}}}"
TOKEN = "the-token-that-shows-each-workloads-data"
_LEASE = f"{_PREFIX}:lease"


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_lines(path, values):
    path.write_text("".join(f"{json.dumps(value)}\n" for value in values))


def create_input_topics(cell):
    """The daemon's own would stamp each record anew, and a stored position includes that stamp."""
    config = {"message.timestamp.type": "CreateTime", "retention.ms": "-1"}
    topics = [NewTopic(cell.topic(name), 1, config=config) for name in INPUT_TOPICS]
    for creation in cell.admin.create_topics(topics).values():
        creation.result()


def topic_of(event):
    if "id" not in event:
        return "heartbeats"
    return "requests" if event["type"] == "workload.place" and "pin" not in event else "control"


def produce(cell, record):
    headers = {"traceparent": TRACEPARENT}
    cell.send(record["topic"], record["event"], timestamp=record["time_ms"], headers=headers)


def save_redis(redis, path):
    lines = (
        b"\t".join(word.decode("latin-1").encode("unicode_escape") for word in command) + b"\n"
        for key in sorted(redis.keys(f"{_PREFIX}:*"))
        if key != _LEASE.encode()
        for command in _commands(redis, key)
    )
    path.write_bytes(b"".join(lines))


def _commands(redis, key):
    match redis.type(key):
        case b"hash":
            return [(b"HSET", key, *pair) for pair in sorted(redis.hgetall(key).items())]
        case b"list":
            return [(b"RPUSH", key, item) for item in redis.lrange(key, 0, -1)]
        case b"stream":
            return [
                (b"XADD", key, entry, *(word for pair in fields.items() for word in pair))
                for entry, fields in redis.xrange(key)
            ]
    raise AssertionError(f"{key} is of a type that cannot be saved yet")


def load_redis(redis, path):
    for line in path.read_bytes().splitlines():
        words = [word.decode("unicode_escape").encode("latin-1") for word in line.split(b"\t")]
        redis.execute_command(*words)


def run_placerd(cell, *arguments, environment=None):
    servers = ["--kafka", cell.servers.kafka, "--redis", cell.servers.redis, "--cell", cell.name]
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("PLACERD_")
    }
    subprocess.run(
        [*PLACERD, *arguments, *servers], env=inherited | (environment or {}), check=True
    )


def answers_before_leading(cell, questions, **settings):
    """A new daemon, which then leads, and what it answered as a standby.

    A leader acts at once on the time that has passed, whereas a standby shows the state as saved.
    """
    cell.redis.set(_LEASE, "someone else")
    daemon = cell.start(token=TOKEN, **settings).wait_for_role("standby")
    answers = [ask(daemon, question) for question in questions]
    cell.redis.delete(_LEASE)
    return daemon.wait_for_role("leader"), answers


def ask(daemon, question):
    return daemon.ask(question["type"], TOKEN, **question)


def answers_to_repeats(cell, inputs):
    """Send each request again, with its old id. The answers by id, without their seq and time."""
    requests = [record for record in inputs if "id" in record["event"]]
    for record in requests:
        cell.send(record["topic"], record["event"])

    def answers():
        found = [each for each in cell.outputs("decisions") if each.get("duplicate")]
        return len(found) == len(requests) and found

    found = wait_until(answers, "each request to be known as a duplicate")
    return {
        each["request"]: {key: value for key, value in each.items() if key not in ("seq", "time")}
        for each in sorted(found, key=lambda each: each["request"])
    }
