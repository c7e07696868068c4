"""Sends heartbeats at a fleet's rate, gathered or as agents do."""

import time
from collections.abc import Sequence

from confluent_kafka import Producer

from placerd.bench.audit import AuditFailed
from placerd_consumers import Record, topic_name

_CONNECTIONS = 8  # a broker handles one request of a connection at a time
_SINGLY = {"batch.num.messages": 1, "linger.ms": 0, "socket.nagle.disable": True}


def send(kafka: str, cell: str, records: Sequence[Record], per_s: float, singly: bool) -> None:
    """If `singly`, each is a produce request of its own. If not, they go 20 times a second."""
    errors: list[object] = []
    config = {
        "bootstrap.servers": kafka,
        "delivery.report.only.error": True,
        "on_delivery": lambda error, _: errors.append(error),
    }
    producers = [Producer(config | _SINGLY) for _ in range(_CONNECTIONS * singly)]
    producers = producers or [Producer(config)]
    topic, started, sent = topic_name(cell, "heartbeats"), time.perf_counter(), 0
    while sent < len(records):
        time.sleep(0.001 if singly else 0.05)
        due = min(len(records), int((time.perf_counter() - started) * per_s))
        for number in range(sent, due):
            record = records[number]
            producers[number % len(producers)].produce(topic, record.value, record.key)
        sent = due
    if sum(producer.flush(120) for producer in producers) or errors:
        raise AuditFailed(f"Kafka did not take every heartbeat: {errors[:1]}")
