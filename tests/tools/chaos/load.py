"""Sends the traffic, whatever state the daemons are in."""

import json
import threading
import time
from collections import deque
from itertools import count, islice
from random import Random

from confluent_kafka import Producer

from tests.tools.chaos import traffic

BEAT_S = 0.5
MOST_UNANSWERED = 200  # beyond it the rate drops, so that a slow machine is not buried
LEAST_RATE = 5
# By default librdkafka waits a minute for a frozen broker, and the nodes would really be silent.
IMPATIENT = {
    "socket.timeout.ms": 1000,
    "socket.connection.setup.timeout.ms": 1000,
    "reconnect.backoff.max.ms": 250,
    "retry.backoff.max.ms": 250,
    "topic.metadata.refresh.interval.ms": 500,
    "metadata.max.age.ms": 900_000,
    "log_level": 0,
}


class Load:
    def __init__(self, cell, seed, rate):
        self.rate = rate
        self.sent = 0
        self.unanswered = lambda: 0
        self.started = lambda: ()
        self._cell = cell
        self._requests = traffic.requests(Random(seed))
        self._agents = Random(seed)
        self._reports = deque()
        self._probes = count()
        self._beats = count()
        self._next_beat = 0
        self._owed, self._last_step = 0, time.monotonic()
        self._paused = threading.RLock()
        self._producer = None
        self.reconnect()

    def reconnect(self):
        """A producer's sequence numbers do not survive a topic that is made again."""
        self._producer = Producer(
            {
                "bootstrap.servers": self._cell.servers.kafka,
                "enable.idempotence": True,
                "partitioner": "murmur2_random",
            }
            | IMPATIENT
        )

    def step(self):
        """Send what has fallen due since the last step."""
        with self._paused:
            now = time.monotonic()
            if now >= self._next_beat:
                self._next_beat = now + BEAT_S
                for heartbeat in traffic.heartbeats(next(self._beats)):
                    self.send("heartbeats", heartbeat)
                while self._reports:
                    self.send("heartbeats", self._reports.popleft())
                for report in self.started():
                    self.send("heartbeats", report)
            room = max(0, MOST_UNANSWERED - self.unanswered())
            elapsed_s, self._last_step = now - self._last_step, now
            owed = min(elapsed_s * self.rate, max(room, elapsed_s * LEAST_RATE))
            due, self._owed = divmod(self._owed + owed, 1)
            self.burst(int(due))

    def report_on(self, decision):
        """Answer its handovers with the next heartbeats, so that requests meet them in flight."""
        self._reports.extend(traffic.reports(self._agents, decision))

    def burst(self, requests):
        with self._paused:
            for topic, event in islice(self._requests, requests):
                self.send(topic, event)
            self.sent += requests

    def send(self, topic, event, partition=-1):
        key = event.get("workload") or event.get("node") or event["id"]
        if topic == "heartbeats":
            key = event["node"]
        self._producer.produce(self._cell.topic(topic), json.dumps(event), key, partition)

    def repeat(self, events):
        for event in events:
            is_request = event["type"] in ("workload.place", "workload.release")
            self.send("requests" if is_request else "control", event)

    def probe(self, topic="requests", partition=-1):
        """Send a request that changes nothing, and return its id."""
        name = f"probe-{next(self._probes)}."
        self.send(topic, {"type": "workload.release", "id": name, "workload": "probe"}, partition)
        return name

    def flush(self):
        assert self._producer.flush(60) == 0, "Kafka did not take the load"

    def __enter__(self):
        """Send nothing, heartbeats included, while this is entered."""
        self._paused.acquire()
        self.flush()

    def __exit__(self, *_):
        self._paused.release()
