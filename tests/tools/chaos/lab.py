"""One cell under load, with all that a fault needs in order to break it and watch it."""

import json
import threading
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from random import Random
from types import SimpleNamespace

from placerd.local import RedisServer
from tests.support import LiveCell, wait_until
from tests.support.sentinel import SentinelRedis
from tests.tools.chaos import traffic
from tests.tools.chaos.agents import PREFIX, Agents
from tests.tools.chaos.daemons import Daemons
from tests.tools.chaos.history import FILE_NAME, History
from tests.tools.chaos.load import Load
from tests.tools.chaos.recorder import ASKING, Recorder

MOST_RESIDENT_BYTES = 300 << 20
MOST_OPEN_FILES = 80
PATIENT_SENTINEL_MS = 60_000  # so that only the faults that ask for a failover get one
SETTINGS = {
    "partitions": 2,
    "redis_replicas": 1,
    "outbox_bytes": 128 << 10,
    "journal_s": 10,
    "snapshot_after_bytes": 256 << 10,
    "batch_s": 0.25,  # on a busy machine, the default passes while the daemon waits for a core
}
SHORT_TIMEOUTS = {"lease_s": 1.5, "redis_timeout_s": 1, "kafka_timeout_s": 2}


@dataclass
class Figures:
    """What was measured during the faults of one kind."""

    count: int = 0
    healings: int = 0
    delays_s: list = field(default_factory=list)
    resident_bytes: int = 0
    open_files: int = 0


def _make_redis(kind, folder, config):
    # With `everysec`, Redis puts off writing while a sync is slow, and a kill would lose commits.
    return kind(folder, config=config | ({"appendfsync": "no"} if kind is RedisServer else {}))


class Lab:
    """`kafka` is a KafkaCluster, or an object with only its `address` if no fault touches it.

    However it ends, it leaves its history in `history_file`.
    """

    def __init__(self, folder, kafka, seed, rate, timeouts=SHORT_TIMEOUTS):
        self.folder, self.kafka = folder, kafka
        self.random = Random(seed)
        self.history = History(traffic.NODES, set(traffic.HEALTHY), set(traffic.DEAD))
        self.history_file = folder / FILE_NAME
        self.figures = defaultdict(Figures)
        self.fault = "start"
        self.redis = SentinelRedis(folder, 1, 1, PATIENT_SENTINEL_MS, _make_redis)
        servers = SimpleNamespace(kafka=kafka.address, redis=self.redis.servers[0].url)
        self.cell = LiveCell(servers, folder)
        addresses = {"kafka": kafka.address, "redis": self.redis.url, "cell": self.cell.name}
        self.daemons = Daemons(
            folder,
            [int(address.rpartition(":")[2]) for address in kafka.address.split(",")],
            [server.port for server in self.redis.servers],
            addresses | SETTINGS | timeouts,
        )
        self.load = Load(self.cell, seed, 0)
        self.agents = Agents(self.history)
        self._rate = rate
        self._ended = threading.Event()

    def __enter__(self):
        with ExitStack() as stack:
            stack.callback(self.history.save, self.history_file)
            for part in self.cell, self.redis, self.daemons:
                stack.enter_context(part)
            self.cell.create_topics(SETTINGS["partitions"])
            for seat in self.daemons.seats:
                self.daemons.start(seat)
            self.recorder = Recorder(self.cell, self.history)
            stack.callback(self.recorder.close)
            self.recorder.on_decision = self._tell_agents
            self.load.started = lambda: self.agents.reports(self.recorder.last_seq)
            self.load.unanswered = lambda: self.recorder.backlog
            for work in self.load.step, self.recorder.read, self._watch_usage:
                thread = threading.Thread(target=self._repeat, args=(work,))
                thread.start()
                stack.callback(thread.join)
                stack.callback(self._ended.set)
            self._set_up_cell()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, kind, error, _):
        if error:
            self.violate("unfinished", f"{kind.__name__}: {error}")
            self.judge_logs()
        self.close()

    def close(self):
        self._stack.close()

    def _tell_agents(self, decision):
        if decision.get("workload", "").startswith(PREFIX):
            self.agents.follow(decision)
        else:
            self.load.report_on(decision)

    def _repeat(self, work):
        while not self._ended.wait(0.2 if work == self._watch_usage else 0.025):
            work()

    def _watch_usage(self):
        figures = self.figures[self.fault]
        for resident_bytes, open_files in self.daemons.usage().values():
            figures.resident_bytes = max(figures.resident_bytes, resident_bytes)
            figures.open_files = max(figures.open_files, open_files)

    def _set_up_cell(self):
        self.daemons.leader()
        for node in traffic.DEAD:
            self.load.send("heartbeats", traffic.NODES[node])
        commands = list(traffic.set_up_commands())
        for command in commands:
            self.load.send("control", command)
        wait_until(lambda: all(self.recorder.answers[each["id"]] for each in commands), "set-up")
        self.load.rate = self._rate
        self.load.burst(200)

    def violate(self, kind, detail):
        self.history.observed.append([kind, f"{self.fault}: {detail}"])

    def judge_logs(self, halt=None):
        """No daemon may have logged an error since the last time, other than this halt."""
        for file, entry in self.daemons.logs.new_errors():
            if entry["event"] != "stopped deciding":
                self.violate("alarming_log", f"{file.name}: {json.dumps(entry)[:500]}")
            elif entry["problem"] != halt:
                self.violate("needed_a_person", f"{file.name}: {json.dumps(entry)[:500]}")

    def await_answer(self):
        """Wait until the cell answers a request that is sent now."""
        probe = self.load.probe()
        wait_until(lambda: self.recorder.answers[probe], "the cell to answer again")

    def await_all_answers(self):
        """Wait until the cell has dealt with all that was sent so far, on every partition."""
        probes = [
            self.load.probe(topic, number) for topic in ASKING for number in self.partitions(topic)
        ]
        wait_until(
            lambda: all(map(self.recorder.answers.get, probes)), "the backlog to be answered"
        )

    def time_answer(self, since=None):
        since = since or time.monotonic()
        self.await_answer()
        self.figures[self.fault].delays_s.append(time.monotonic() - since)

    def expect(self, problem, seats, for_s=0.0):
        """Wait until these daemons report a problem, and see that they go on reporting it."""
        for seat in seats:
            wait_until(partial(_reports, seat, problem), f"{seat.name} to report {problem}")
        ends = time.monotonic() + for_s
        while time.monotonic() < ends:
            time.sleep(0.1)
            if silent := [seat.name for seat in seats if not _reports(seat, problem)]:
                self.violate("problem_hidden", f"{silent} stopped reporting {problem}")
                return

    def expect_of_leader(self, problem, for_s=0.0):
        """As `expect`, for a problem that a daemon meets only by leading."""

        def reporting():
            return [seat for seat in self.daemons.seats if _reports(seat, problem)]

        seats = wait_until(reporting, f"problem {problem}")
        if for_s:
            self.expect(problem, seats, for_s)

    def finish(self):
        """Let the cell come to rest, and ask each daemon what it holds."""
        self.fault, self.load.rate = "end", 0
        self.daemons.start(self.daemons.seats[0])  # so that one has loaded it all from Redis
        self.load.flush()
        self.daemons.leader()
        self._come_to_rest()
        for seat in self.daemons.seats:
            self.history.finals.append(seat.daemon.ask("query.workloads"))
        newest = max(final["as_of"] for final in self.history.finals)
        wait_until(lambda: self.recorder.last_seq >= newest, "the last outputs")
        self.recorder.catch_up()
        self._judge_daemons()

    def _come_to_rest(self):
        def is_at_rest():
            time.sleep(0.2)
            leader = self.daemons.leader().daemon
            lag = leader.metric("placerd_consumer_lag_records", topic="requests")
            offline = {each.get("key") for each in leader.ask("query.risks")["risks"]}
            return (
                lag == 0
                and {f"node_offline/{node}" for node in traffic.DEAD} <= offline
                and not leader.ask("query.workloads")["waiting"]
            )

        wait_until(is_at_rest, "the cell to come to rest", 300)
        self.await_all_answers()
        wait_until(is_at_rest, "the last waits to end")

    def partitions(self, topic):
        name = self.cell.topic(topic)
        return sorted(self.cell.admin.list_topics(timeout=60).topics[name].partitions)

    def _judge_daemons(self):
        for fault, figures in list(self.figures.items()):
            if figures.resident_bytes > MOST_RESIDENT_BYTES or figures.open_files > MOST_OPEN_FILES:
                self.violate("unbounded", f"{fault}: {figures}")
        self.judge_logs()


def _reports(seat, problem):
    daemon = seat.daemon
    status, body = daemon.request("/readyz")
    if status != 503 or not json.loads(body)["problems"].get(problem):
        time.sleep(0.03)  # asking without a pause would starve the daemons
        return False
    gauge = daemon.metric("placerd_outage", part=problem)
    if gauge is None:
        gauge = daemon.metric("placerd_halted", reason=problem)
    return gauge == 1 and daemon.request("/healthz")[0] == 200
