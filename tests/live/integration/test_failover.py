"""Crashes, races and takeovers, with real processes."""

from collections import Counter

from confluent_kafka.admin import NewPartitions

from tests.support import heartbeat, place, wait_until


def booked(decisions):
    return Counter(each["node"] for decision in decisions for each in decision["placements"])


def test_a_daemon_killed_in_mid_stream_answers_every_request_once_and_overbooks_nothing(cell):
    settings = {"lease_s": 60, "batch_records": 10, "partitions": 2}
    daemon = cell.start_leader(**settings)
    cell.send("control", {"type": "policy.set", "id": "p", "policy": {"heartbeat_timeout_s": 0}})
    cell.register(daemon, *(heartbeat(f"n{number}", cpu=100) for number in range(20)))
    cell.answer("p")
    requests = [place(f"w{number}") for number in range(2400)]

    for start in (0, 1200):
        cell.send("requests", *requests[start : start + 1100])
        cell.wait_for_outputs("decisions", start + 20)
        daemon.kill()
        cell.send("requests", *requests[start + 1100 : start + 1200])
        cell.redis.delete(cell.keys.lease)  # rather than wait for it to lapse
        daemon = cell.start_leader(**settings)

    _, *decisions = cell.wait_for_outputs("decisions", 1 + len(requests))
    assert Counter(each["request"] for each in decisions) == {each["id"]: 1 for each in requests}
    assert not any(each.get("duplicate") for each in decisions)
    assert Counter(each["outcome"] for each in decisions) == {"placed": 2000, "rejected": 400}
    assert set(booked(decisions).values()) == {100}
    assert booked(daemon.ask("query.workloads")["workloads"]) == booked(decisions)


def test_two_leaders_racing_for_the_last_slot_give_one_placement_and_one_conflict(cell):
    # The first daemon will not look at its lease again, and nothing but the race is committed.
    settings = {"lease_s": 3600, "checkpoint_s": 3600}
    first = cell.start_leader(**settings)
    second = cell.start(**settings)
    cell.register(first, heartbeat("only", cpu=1))
    second.wait_for_role("standby")
    cell.redis.delete(cell.keys.lease)
    second.wait_for_role("leader")
    assert first.health()["role"] == "leader"

    def conflicts():
        return sum(each.metric("placerd_commit_conflicts_total") for each in (first, second))

    assert cell.decide(place("a"))["outcome"] == "placed"
    wait_until(conflicts, "the loser's conflict")
    assert conflicts() == 1
    assert cell.decide(place("b"))["outcome"] == "rejected"
    assert [each["request"] for each in cell.outputs("decisions")] == ["a", "b"]
    for daemon in (first, second):
        assert booked(daemon.ask("query.workloads")["workloads"]) == {"only": 1}


def test_a_standby_follows_and_takes_over_after_sigterm_and_after_sigkill(cell):
    first = cell.start_leader(lease_s=3600)  # so only a handover can free the lease
    second = cell.start(lease_s=2)
    cell.register(first, heartbeat("only", cpu=2))
    cell.decide(place("a"))
    second.wait_for_role("standby")
    wait_until(lambda: second.ask("query.workloads")["workloads"], "the standby to follow")
    assert (second.metric("placerd_leader"), second.metric("placerd_nodes")) == (0, None)

    assert first.terminate() == 0
    third = cell.start()
    assert cell.decide(place("b"))["outcome"] == "placed"
    assert len(cell.messages("decisions")) == 2  # a clean stop leaves nothing to publish again

    third.wait_for_role("standby")
    second.kill()
    assert cell.decide(place("c"))["outcome"] == "rejected"
    assert cell.decide(place("a"))["request"] == "a"
    assert cell.wait_for_outputs("decisions", 4)[3]["duplicate"] is True


def test_silent_nodes_expire_on_a_busy_partition_and_on_an_idle_one(cell):
    daemon = cell.start_leader()
    cell.register(daemon, heartbeat("alive"), heartbeat("dead"))
    cell.send("control", {"type": "policy.set", "id": "p", "policy": {"heartbeat_timeout_s": 3}})

    def beat_until_a_risk_fires():
        cell.send("heartbeats", heartbeat("alive"))
        return cell.outputs("risks")

    risks = wait_until(beat_until_a_risk_fires, "a node to go offline")
    assert [each["key"] for each in risks] == ["node_offline/dead"]
    assert cell.wait_for_outputs("risks", 2)[1]["key"] == "node_offline/alive"


def test_new_partitions_are_noticed(cell):
    daemon = cell.start_leader()
    cell.register(daemon, heartbeat("only"))
    topic = cell.topic("requests")
    cell.admin.create_partitions([NewPartitions(topic, 2)])[topic].result()
    daemon.wait_for_metric("placerd_leader_terms_total", 2)
    assert cell.decide(place("a"), partition=1)["outcome"] == "placed"
