"""Real Kafka and Redis on loopback, for development, the demo and the tests."""

from placerd.local.errors import LocalError
from placerd.local.kafka import KafkaServer
from placerd.local.kafka_cluster import KafkaCluster
from placerd.local.redis import RedisServer
from placerd.local.stack import Servers, local_servers

__all__ = ["KafkaCluster", "KafkaServer", "LocalError", "RedisServer", "Servers", "local_servers"]
