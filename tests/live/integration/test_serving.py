"""One healthy daemon, as producers and operators see it."""

import json
import re

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions

from tests.support import LiveCell, place, wait_until

TRACE = b"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


@pytest.fixture(scope="module")
def cell(servers, tmp_path_factory):
    """Shared, to save start-ups: tests use their own workloads and leave the fleet as it is."""
    with LiveCell(servers, tmp_path_factory.mktemp("serving")) as live:
        live.start_with_two_zones(checkpoint_s=0.2)
        yield live


@pytest.fixture
def daemon(cell):
    return cell.daemons[0]


def test_a_request_is_answered_under_its_workload_with_its_trace_header(cell):
    decision = cell.decide(place("web", replicas=2), headers={"traceparent": TRACE})
    assert sorted(each["node"] for each in decision["placements"]) == ["a", "b"]
    [message] = [each for each in cell.messages("decisions") if each.key() == b"web"]
    assert message.headers() == [("traceparent", TRACE)]


def test_garbage_empty_and_oversized_records_are_dead_lettered_and_the_next_is_served(cell, daemon):
    oversized = json.dumps(place("huge", data="x" * (1 << 20))).encode()
    cell.send("requests", b"\xff not json", b"", None, oversized)
    cell.send("requests", b"a huge key", key=b"k" * 1_500_000)
    cell.send("requests", b"a huge header", headers={"traceparent": b"0" * 1_500_000})
    assert cell.decide(place("after-garbage"))["outcome"] == "placed"

    letters = cell.wait_for_outputs("dead-letters", 6)
    assert [each["type"] for each in letters] == ["dead_letter"] * 6
    assert "1 MiB" in letters[3]["error"]
    assert daemon.metric("placerd_dead_letters_total") == 6


def test_questions_are_answered_and_simulations_change_nothing(cell, daemon):
    cell.decide(place("asked-about"))
    before = daemon.ask("query.workloads")["workloads"]
    assert "asked-about" in [each["workload"] for each in before]
    simulated = daemon.ask("query.simulate", needs={"cpu": 40}, count=3)
    assert simulated["unplaced"] == 1
    assert daemon.ask("query.workloads")["workloads"] == before


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b'{"type": "query.nodez"}', 400),
        (b'{"type": "query.simulate", "count": -1}', 400),
        (json.dumps(place("not-a-question")).encode(), 400),
        (b" " * ((1 << 20) + 1), 413),
    ],
    ids=["empty", "unknown", "bad simulation", "request", "oversized"],
)
def test_a_bad_question_is_refused_with_its_cause(daemon, body, status):
    got, reply = daemon.request("/v1/query", body)
    assert (got, json.loads(reply)["outcome"]) == (status, "invalid")
    assert json.loads(reply)["error"]


def test_metrics_follow_what_happens(cell, daemon):
    timed = "placerd_decision_latency_seconds_count"
    cell.decide(place("counted"))
    wait_until(lambda: daemon.metric("placerd_outbox_records") == 0, "an empty outbox")
    timed_before = daemon.metric(timed)
    assert cell.decide(place("too-big", cpu=65))["outcome"] == "rejected"
    daemon.wait_for_metric(timed, timed_before + 1)
    assert daemon.metric("placerd_decisions_total", outcome="rejected", cause="request") == 1
    assert daemon.metric("placerd_rejections_total", reason="cpu") == 1
    assert daemon.metric("placerd_commands_total", outcome="applied") == 1
    daemon.wait_for_metric("placerd_nodes", 2, state="online")
    daemon.wait_for_metric("placerd_zone_allocatable_cpu_cores", 64, zone="a")
    daemon.wait_for_metric("placerd_consumer_lag_records", 0)
    assert daemon.metric("placerd_leader") == 1
    assert daemon.metric("placerd_failures_total") == 0


def test_metrics_are_named_as_prometheus_advises_and_all_are_in_the_docs(cell, daemon, request):
    cell.decide(place("for-the-names"))
    text = daemon.request("/metrics")[1].decode()
    kinds = dict(re.findall(r"# TYPE (placerd_\S+) (\w+)", text))
    assert len(kinds) > 30
    manual = (request.config.rootpath / "docs" / "monitoring.md").read_text()
    for name, kind in kinds.items():
        assert f"`{name}`" in manual
        assert re.fullmatch(r"[a-z_]+", name)
        assert name.endswith("_total") == (kind == "counter")
        assert not re.search(r"_(count|sum|bucket|created|ms|s|mb|gb|percent)(_|$)", name)


def test_logs_are_json_and_have_no_line_for_each_decision(cell, daemon):
    before = len(daemon.logs())
    cell.send("requests", *(place(f"quiet-{number}", cpu="1m") for number in range(50)))
    cell.answer("quiet-49")
    assert len(daemon.logs()) - before < 5
    assert all({"time", "level", "event"} <= line.keys() for line in daemon.logs())


def test_offsets_reach_a_consumer_group_for_lag_tools(cell):
    group = f"placerd.{cell.name}"

    def offsets():
        found = cell.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])
        return {each.topic: each.offset for each in found[group].result().topic_partitions}

    wait_until(lambda: offsets().get(cell.topic("heartbeats")) == 2, "the group's offsets")


def test_a_taken_http_port_ends_a_second_daemon_with_a_message(cell, daemon):
    second = cell.start(http=daemon.address)
    assert second.process.wait(60) == 2
    assert f"cannot listen on {daemon.address}" in second.log_file.read_text()


def test_a_pause_of_moves_shows_in_the_status_and_the_metrics(cell, daemon):
    for is_paused in (True, False):
        policy = {"pause_moves": is_paused}
        cell.decide({"type": "policy.set", "id": f"pause-{is_paused}", "policy": policy}, "control")
        daemon.wait_for_metric("placerd_moves_paused", is_paused)
        assert daemon.health()["pause_moves"] is is_paused
        assert json.loads(daemon.request("/v1/status")[1])["pause_moves"] is is_paused
