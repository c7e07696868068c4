"""`safe_for_s`: when a daemon promises, and that no leader breaks its word."""

import time
from concurrent.futures import ThreadPoolExecutor

import redis

from placerd.local import KafkaServer, RedisServer, Servers
from placerd.local.server import HOST
from tests.support import LiveCell
from tests.support.api import assignments
from tests.support.events import heartbeat, place
from tests.support.sentinel import SentinelRedis
from tests.support.waiting import wait_until

TOKEN = "sesame"


def promise(daemon, node="a", **parameters):
    """None for a refusal."""
    return assignments(daemon.address, node, TOKEN, **parameters)[1].get("safe_for_s")


def set_policy(cell, name, **policy):
    return cell.decide({"type": "policy.set", "id": name, "policy": policy}, "control")


def test_a_replacement_follows_every_promise_and_asking_does_not_hold_it_up(cell):
    cell.start_with_two_zones(token=TOKEN)
    daemons = [cell.daemons[0], cell.start(token=TOKEN).wait_for_role("standby")]
    assert "warnings" not in set_policy(cell, "quick", replace_after_s=2)
    placed = cell.decide(place("db", on_node_loss="replace"))
    assert placed["placements"][0]["node"] == "a"
    for daemon in daemons:  # an hour's wait is cut to half of the promise
        wait_until(lambda d=daemon: promise(d, after=placed["seq"], wait_s=3600), "a promise")
    promised_until = []

    def is_replaced():
        for daemon in daemons:
            sent = time.monotonic()
            if seconds := promise(daemon):
                promised_until.append(sent + seconds)
        return assignments(daemons[0].address, "b", TOKEN)[1].get("replicas")

    assert not is_replaced()
    cell.send("heartbeats", heartbeat("a", 64, zone="a") | {"ready": False})
    wait_until(is_replaced, "the replacement")
    assert max(promised_until) < time.monotonic()
    assert promise(daemons[0]) == 0

    set_policy(cell, "slow", replace_after_s=100)
    cell.send("heartbeats", heartbeat("b", 64, zone="b") | {"ready": False})
    wait_until(lambda: promise(daemons[0], "b") == 0, "b to be offline")
    [warning] = set_policy(cell, "lower", replace_after_s=90)["warnings"]
    assert "promised to b, now silent" in warning
    assert "warnings" not in set_policy(cell, "higher", replace_after_s=95)


def test_a_frozen_redis_promises_nothing_and_holds_no_call(cell, tmp_path):
    with RedisServer(tmp_path / "redis") as server, ThreadPoolExecutor() as threads:
        cell.start_with_two_zones(token=TOKEN, redis=server.url, redis_timeout_s=600, lease_s=600)
        [daemon] = cell.daemons
        seq = assignments(daemon.address, "a", TOKEN)[1]["as_of"]
        assert wait_until(lambda: promise(daemon), "a promise") > 118
        server.freeze()
        cell.send("requests", place("uncommitted", selector={"zone": "a"}))
        wait_until(lambda: is_locked(daemon), "a hung commit")
        status, answer = assignments(daemon.address, "a", TOKEN)
        assert (status, answer["safe_for_s"], answer["replicas"]) == (200, 0, [])
        waiting = threads.submit(assignments, daemon.address, "a", TOKEN, after=seq, wait_s=50)
        daemon.wait_for_metric("placerd_assignment_calls_waiting", 1)
        server.thaw()
        assert waiting.result()[1]["replicas"][0]["workload"] == "uncommitted"


def is_locked(daemon):
    return assignments(daemon.address, "nobody", TOKEN)[0] == 503


def test_without_kafka_it_promises_on_the_same_redis_and_not_on_a_restarted_one(tmp_path):
    with (
        KafkaServer(tmp_path / "kafka") as kafka,
        RedisServer(tmp_path / "redis") as server,
        LiveCell(Servers(kafka, server), tmp_path) as cell,
        ThreadPoolExecutor() as threads,
    ):
        settings = {"token": TOKEN, "kafka_timeout_s": 2}
        cell.start_with_two_zones(**settings)
        [daemon] = cell.daemons
        kafka.freeze()
        assert wait_until(lambda: promise(daemon), "a promise")
        wait_until(lambda: daemon.health()["role"] == "standby", "the term's end")
        assert wait_until(lambda: promise(daemon), "a promise with no leader")
        late = cell.start(**settings)
        late.wait_for_problem("kafka")
        assert wait_until(lambda: promise(late), "a promise from a new daemon")

        server.stop()
        server.start()  # it might have lost its last commits, and only Kafka could tell
        for each in cell.daemons:
            wait_until(lambda d=each: "redis" not in d.health()["problems"], "Redis's return")
        assert [(promise(daemon), promise(late)) for _ in range(3)] == [(0, None)] * 3
        seq = assignments(daemon.address, "a", TOKEN)[1]["as_of"]
        waiting = threads.submit(promise, daemon, after=seq, wait_s=55)
        kafka.thaw()
        assert waiting.result() > 0


def test_behind_sentinel_it_takes_a_majority(cell, tmp_path):
    with SentinelRedis(tmp_path / "group", down_after_ms=60_000) as group:
        cell.start_with_two_zones(token=TOKEN, redis=group.url)
        [daemon] = cell.daemons
        one_listed = group.url.replace(group.addresses, group.addresses.partition(",")[0])
        narrow = cell.start(token=TOKEN, redis=one_listed).wait_for_role("standby")
        assert promise(narrow) == 0
        group.sentinels[0].freeze()
        assert wait_until(lambda: promise(daemon), "two of three")
        group.sentinels[1].kill()
        assert promise(daemon) == 0
        group.sentinels[0].thaw()
        assert wait_until(lambda: promise(daemon), "two of three again")


def test_a_replica_promises_nothing(cell, tmp_path):
    with RedisServer(tmp_path / "one") as one, RedisServer(tmp_path / "two") as two:
        cell.start_with_two_zones(token=TOKEN, redis=one.url)
        [daemon] = cell.daemons
        assert wait_until(lambda: promise(daemon), "a promise")
        two.freeze()
        with redis.Redis.from_url(one.url) as client:
            client.replicaof(HOST, two.port)
        assert promise(daemon) == 0
        two.thaw()
