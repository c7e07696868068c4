"""Writes a run's history down as it happens."""

import json
import threading
from collections import Counter
from contextlib import suppress
from functools import partial

from confluent_kafka import Consumer, KafkaException, TopicPartition

from tests.support import wait_until
from tests.tools.chaos.load import IMPATIENT

ASKING = ("requests", "control")
OUTPUTS = ("decisions", "risks", "dead-letters")


class Recorder:
    """Follows a cell's topics with librdkafka, and adds what it reads to the history."""

    def __init__(self, cell, history):
        self.answers = Counter()
        self.last_seq = 0
        self.backlog = 0  # about how many records have no answer yet
        self.on_decision = lambda decision: None  # called once for each
        self._cell, self._history = cell, history
        self._seen = set()
        self._next = {}
        self._reading = threading.Lock()
        self._consumer = None
        self.reassign()

    def reassign(self, forget=None):
        """Find new partitions, and read the topic `forget` from its beginning."""
        with self._reading:
            self.close()
            self._consumer = Consumer(
                {
                    "bootstrap.servers": self._cell.servers.kafka,
                    "group.id": "unused",
                    "enable.auto.commit": False,
                    "auto.offset.reset": "earliest",
                    "fetch.wait.max.ms": 50,
                }
                | IMPATIENT
            )
            listed = self._consumer.list_topics(timeout=60).topics
            self._next = {
                (name, number): 0 if topic == forget else self._next.get((name, number), 0)
                for topic in ASKING + OUTPUTS
                for name in [self._cell.topic(topic)]
                for number in listed[name].partitions
            }
            self._consumer.assign([TopicPartition(*at, self._next[at]) for at in self._next])

    def read(self):
        with self._reading:
            for message in self._consumer.consume(10_000, timeout=0):
                if not message.error():
                    self._record(message)

    def _record(self, message):
        topic, body = message.topic().rpartition(".")[2], json.loads(message.value())
        if topic in ASKING:
            self._history.events[body["id"]] = body
            self._history.accepted[body["id"]] += 1
            self.backlog += 1
        else:
            self._history.published.append((topic, message.key(), message.value()))
            self.last_seq = max(self.last_seq, body["seq"])
        if topic == "decisions" and body["seq"] not in self._seen:
            self._seen.add(body["seq"])
            self.on_decision(body)
            if body.get("cause", "request") == "request":
                self.answers[body["request"]] += 1
                self.backlog -= 1
        self._next[message.topic(), message.partition()] = message.offset() + 1

    def catch_up(self):
        """Wait until all that the topics hold now is in the history."""
        ends = {at: wait_until(partial(self._offsets, at), "a leader")[1] for at in self._next}
        wait_until(lambda: all(self._next[at] >= ends[at] for at in ends), "the recorder")

    def _offsets(self, at):
        with suppress(KafkaException):
            return self._consumer.get_watermark_offsets(TopicPartition(*at), timeout=5)

    def give_up(self):
        """Excuse the records that have had no answer yet, and return their events."""
        history = self._history
        with self._reading:
            unanswered = history.accepted - self.answers - history.destroyed
            history.destroyed += unanswered
        return [history.events[request] for request in unanswered]

    def close(self):
        if self._consumer:
            self._consumer.close()
