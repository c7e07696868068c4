import asyncio
import json
import secrets
from collections import defaultdict
from functools import cached_property

import confluent_kafka
import redis
from confluent_kafka import TopicPartition
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    OffsetSpec,
)

from placerd.store.keys import Keys
from placerd_consumers import Connection, Layout, ensure_topics, topic_name
from placerd_consumers.topics import OUTPUT_TOPICS
from tests.support.daemon import DaemonProcess
from tests.support.events import heartbeat
from tests.support.waiting import wait_until


class LiveCell:
    """A cell with a new name, used through librdkafka as a stranger's program would use it."""

    def __init__(self, servers, folder, name=None):
        self.name = name or f"test-{secrets.token_hex(4)}"
        self.servers = servers
        self.keys = Keys(self.name)
        self.redis = redis.Redis.from_url(servers.redis)
        self.daemons = []
        self._bootstrap = servers.kafka
        self._folder = folder
        self._received = defaultdict(list)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for daemon in self.daemons:
            daemon.kill()
            print(f"--- {daemon.log_file.name}\n{daemon.log_file.read_text()}")  # shown on failure
        self._disconnect()
        self.redis.close()

    def reconnect(self, bootstrap):
        """Go on with new clients, which read the outputs from their start."""
        self._disconnect()
        self._received.clear()
        self._bootstrap = bootstrap

    def _disconnect(self):
        if "_consumer" in vars(self):
            vars(self).pop("_consumer").close()
        vars(self).pop("_producer", None)
        vars(self).pop("admin", None)

    def topic(self, short_name):
        return topic_name(self.name, short_name)

    def create_topics(self, partitions=1):
        layout = Layout(partitions=partitions)
        asyncio.run(ensure_topics(Connection(self.servers.kafka, 60), self.name, layout))

    def settings_of(self, topic):
        asked = ConfigResource("topic", self.topic(topic))
        found = self.admin.describe_configs([asked])[asked].result()
        return {name: entry.value for name, entry in found.items()}

    def configure(self, topic, settings):
        changes = [
            ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
            for name, value in settings.items()
        ]
        asked = ConfigResource("topic", self.topic(topic), incremental_configs=changes)
        self.admin.incremental_alter_configs([asked])[asked].result()
        wait_until(lambda: settings.items() <= self.settings_of(topic).items(), "the new settings")

    def offsets(self, partition):
        return range(*self._consumer.get_watermark_offsets(partition, timeout=60))

    def start(self, **settings):
        """Start a daemon, without waiting for it."""
        servers = {"kafka": self.servers.kafka, "redis": self.servers.redis, "cell": self.name}
        log_file = self._folder / f"daemon-{len(self.daemons)}.log"
        self.daemons.append(DaemonProcess(log_file, **servers | settings))
        return self.daemons[-1]

    def start_leader(self, **settings):
        return self.start(**settings).wait_for_role("leader")

    def send(self, topic, *events, **options):
        """Produce events, or raw values, and wait until Kafka has them."""
        errors = []
        for event in events:
            value, key = event, None
            if isinstance(event, dict):
                value, key = json.dumps(event), event.get("workload") or event.get("node")
            self._producer.produce(
                self.topic(topic),
                value,
                on_delivery=lambda error, _: errors.append(error),
                **{"key": key} | options,
            )
        assert self._producer.flush(60) == 0
        assert not any(errors), errors

    def start_with_two_zones(self, **settings):
        """A leader, and the nodes a and b, which never fall silent."""
        daemon = self.start_leader(**settings)
        self.send(
            "control", {"type": "policy.set", "id": "p", "policy": {"heartbeat_timeout_s": 0}}
        )
        self.register(daemon, heartbeat("a", 64, zone="a"), heartbeat("b", 64, zone="b"))

    def register(self, daemon, *heartbeats):
        """Send heartbeats, and wait until the daemon knows their nodes."""
        self.send("heartbeats", *heartbeats)
        wanted = {each["node"] for each in heartbeats}
        wait_until(
            lambda: wanted <= {each["node"] for each in daemon.ask("query.nodes")["nodes"]},
            "the nodes to register",
        )

    def records_sent(self):
        """How many requests and commands Kafka has taken."""
        names = map(self.topic, ("requests", "control"))
        topics = (self.admin.list_topics(name, timeout=60).topics[name] for name in names)
        latest = {
            TopicPartition(t.topic, n): OffsetSpec.latest() for t in topics for n in t.partitions
        }
        return sum(each.result().offset for each in self.admin.list_offsets(latest).values())

    def messages(self, topic):
        """Every Kafka message received so far on an output topic, repeats included."""
        for message in self._consumer.consume(100_000, timeout=0):
            if not message.error():
                self._received[message.topic()].append(message)
        return self._received[self.topic(topic)]

    def outputs(self, topic):
        """The outputs so far, by seq. A seq that was published again must have the same bytes."""
        by_seq = {}
        for value in filter(None, (each.value() for each in self.messages(topic))):
            assert by_seq.setdefault(json.loads(value)["seq"], value) == value
        return [json.loads(by_seq[seq]) for seq in sorted(by_seq)]

    def wait_for_outputs(self, topic, count):
        def enough():
            return len(self.messages(topic)) >= count and len(self.outputs(topic)) >= count

        wait_until(enough, f"{count} outputs on {topic}")
        return self.outputs(topic)

    def answer(self, request_id):
        def found():
            return [each for each in self.outputs("decisions") if each["request"] == request_id]

        return wait_until(found, f"an answer to {request_id}")[0]

    def decide(self, event, topic="requests", **options):
        self.send(topic, event, **options)
        return self.answer(event["id"])

    @cached_property
    def admin(self):
        return AdminClient({"bootstrap.servers": self._bootstrap, "log_level": 0})

    @cached_property
    def _producer(self):
        return confluent_kafka.Producer(
            {
                "bootstrap.servers": self._bootstrap,
                "partitioner": "murmur2_random",
                "message.max.bytes": 4 << 20,
                "max.in.flight": 1,
                "topic.metadata.refresh.interval.ms": 500,
            }
        )

    @cached_property
    def _consumer(self):
        consumer = confluent_kafka.Consumer(
            {
                "bootstrap.servers": self._bootstrap,
                "group.id": "unused",
                "enable.auto.commit": False,
                "fetch.wait.max.ms": 100,
            }
        )
        names = [self.topic(each) for each in OUTPUT_TOPICS]
        consumer.assign(
            [
                confluent_kafka.TopicPartition(name, number, 0)
                for name in names
                for number in consumer.list_topics(name, timeout=60).topics[name].partitions
            ]
        )
        return consumer
