"""Servers that are late, broken or have forgotten things."""

import json

from confluent_kafka import TopicPartition

from placerd.core.exchange import STATE_FORMAT
from placerd.local import RedisServer
from tests.support import Proxy, heartbeat, place, wait_until


def port_of(address):
    return int(address.rpartition(":")[2])


def limit_decisions_to(cell, size):
    cell.configure("decisions", {"max.message.bytes": str(size)})


def test_a_daemon_waits_for_late_servers_outlasts_a_restart_and_shows_no_password(cell, tmp_path):
    kafka = Proxy(port_of(cell.servers.kafka))
    redis = RedisServer(tmp_path / "redis", config={"requirepass": "hunter2"})
    url = redis.url.replace("//", "//:hunter2@")
    daemon = cell.start(kafka=f"127.0.0.1:{kafka.port}", redis=url, log_level="debug")
    daemon.wait_for_problem("kafka", saying=str(kafka.port))
    daemon.wait_for_problem("redis", saying=str(redis.port))
    assert (daemon.request("/healthz")[0], daemon.request("/readyz")[0]) == (200, 503)
    assert daemon.request("/v1/query", b'{"type": "query.nodes"}')[0] == 503
    assert daemon.metric("placerd_outage") == 2

    with kafka, redis:
        daemon.wait_for_role("leader")
        cell.register(daemon, heartbeat("only", cpu=1))
        assert cell.decide(place("a"))["outcome"] == "placed"
        redis.stop()
        daemon.wait_for_problem("redis")
        cell.send("requests", place("b"))
        redis.start()
        assert cell.answer("b")["outcome"] == "rejected"
        daemon.wait_for_role("leader")
        assert daemon.terminate() == 0
    assert str(redis.port) in daemon.log_file.read_text()
    assert "hunter2" not in daemon.log_file.read_text()


def test_a_commit_whose_reply_is_lost_is_published_and_not_decided_again(cell):
    with Proxy(port_of(cell.servers.redis)) as proxy:
        daemon = cell.start_leader(redis=f"redis://127.0.0.1:{proxy.port}")
        cell.register(daemon, heartbeat("only", cpu=1))
        proxy.lose_reply_to = b"unconfirmed"
        assert cell.decide(place("unconfirmed"))["outcome"] == "placed"
        assert cell.decide(place("next"))["outcome"] == "rejected"
        assert [each["request"] for each in cell.outputs("decisions")] == ["unconfirmed", "next"]
        assert daemon.metric("placerd_leader_terms_total") >= 2


def test_a_blocked_outbox_pauses_the_consumers_and_survives_a_crash(cell):
    cell.create_topics()
    # A daemon that manages its topics would raise the limit again.
    settings = {"outbox_bytes": 10_000, "batch_records": 10, "create_topics": False}
    daemon = cell.start_leader(**settings)
    cell.register(daemon, heartbeat("only", cpu=500))
    limit_decisions_to(cell, 10)
    cell.send("requests", *(place(f"w{number}") for number in range(300)))

    daemon.wait_for_problem("publishing", saying="MessageSizeTooLarge")
    daemon.wait_for_metric("placerd_consumers_paused", 1)
    held = daemon.metric("placerd_outbox_records")
    assert 0 < held < 100
    daemon.wait_for_metric("placerd_consumer_lag_records", 300 - held, topic="requests")

    daemon.kill()
    cell.redis.delete(cell.keys.lease)
    daemon = cell.start(**settings)
    daemon.wait_for_problem("publishing")
    assert daemon.metric("placerd_outbox_records") == held
    limit_decisions_to(cell, 4 << 20)
    decisions = cell.wait_for_outputs("decisions", 300)
    assert [each["request"] for each in decisions] == [f"w{number}" for number in range(300)]
    daemon.wait_for_role("leader")


def test_requests_that_expired_unread_stop_decisions_until_they_are_given_up(cell):
    daemon = cell.start_leader()
    cell.decide(place("a"))
    assert daemon.terminate() == 0
    cell.send("requests", place("expired"), place("b"))
    before = TopicPartition(cell.topic("requests"), 0, 2)
    cell.admin.delete_records([before])[before].result()

    halted = cell.start()
    halted.wait_for_problem("lost_input", saying="skip_lost_input")
    assert len(cell.outputs("decisions")) == 1
    cell.start(skip_lost_input=True)
    cell.answer("b")
    wait_until(lambda: cell.send("requests", place("c")) or halted.health()["ok"], "a standby")


def test_state_from_a_newer_version_is_left_untouched(cell):
    cell.redis.hset(cell.keys.summary, "format", STATE_FORMAT + 1)
    daemon = cell.start()
    daemon.wait_for_problem("newer_format", saying="Upgrade")
    status, reply = daemon.request("/v1/query", b'{"type": "query.nodes"}')
    assert (status, json.loads(reply)["outcome"]) == (503, "unavailable")
    assert daemon.terminate() == 0
    assert cell.redis.keys(f"*{cell.name}*") == [cell.keys.summary.encode()]
    assert cell.redis.hgetall(cell.keys.summary) == {b"format": b"%d" % (STATE_FORMAT + 1)}
