"""All that touches Kafka: topics, the three input consumers, the writer and readers."""

from placerd_consumers.connection import Connection, KafkaUnavailable
from placerd_consumers.consumer import HeartbeatsLost, InputLost, Position, Positions
from placerd_consumers.inputs import Inputs
from placerd_consumers.reader import Reader, last_published_seq
from placerd_consumers.security import Security
from placerd_consumers.topics import Layout, Partitions, ensure_topics, topic_name
from placerd_consumers.writer import Record, Writer

__all__ = [
    "Connection",
    "HeartbeatsLost",
    "InputLost",
    "Inputs",
    "KafkaUnavailable",
    "Layout",
    "Partitions",
    "Position",
    "Positions",
    "Reader",
    "Record",
    "Security",
    "Writer",
    "ensure_topics",
    "last_published_seq",
    "topic_name",
]
