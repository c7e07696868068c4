"""`placerd alerts` between real Kafka and real Alertmanager."""

import json
import os
import signal

from placerd_consumers.alerts.member import BATCH_ALERTS
from tests.live.alerts.support import Alertmanager, risk
from tests.support import wait_until

FAILURES = "placerd_alerts_delivery_failures_total"
UNREACHABLE = "placerd_alerts_unreachable_members"


def publish(cell, *risks):
    for each in risks:
        cell.send("risks", each, key=each["key"])


def test_a_tombstone_ends_a_risk_in_every_partition(cell, alertmanager, start_router):
    cell.create_topics(partitions=2)
    for old, name in enumerate(["db", "cache"]):
        key = f"replicas_missing/{name}"
        cell.send("risks", risk(name), key=key, partition=old)
        cell.send("risks", None, key=key, partition=1 - old)
    publish(cell, risk("web"))
    router = start_router(alertmanager.url)
    alertmanager.wait_for(web="warn")
    assert router.metric("placerd_alerts_firing") == 1


def test_alerts_follow_their_risks_and_outlast_an_alertmanager_that_is_down(
    cell, alertmanager, start_router
):
    router = start_router(alertmanager.url, alerts_resend_s=0.3)
    cell.create_topics()
    publish(cell, risk("web"), risk("db"), risk("stale"))
    cell.send("risks", b"not JSON", b'{"seq": "one"}', key="junk")
    alertmanager.wait_for(web="warn", db="warn", stale="warn")

    cell.send("risks", None, key="replicas_missing/stale")
    publish(cell, risk("web", level="critical"), risk("db", labels={"team": "data"}))
    alertmanager.wait_for(web="critical", db="warn")
    wait_until(
        lambda: sorted(a["labels"]["team"] for a in alertmanager.alerts()) == ["data", "shop"],
        "db to change hands",
    )
    assert "skipped records that are not risks" in router.log_file.read_text()
    assert router.metric(FAILURES) == 0

    sent = max(each["endsAt"] for each in alertmanager.alerts())
    wait_until(lambda: all(a["endsAt"] > sent for a in alertmanager.alerts()), "a second sending")

    alertmanager.kill()
    router.wait_for_metric(UNREACHABLE, 1)
    publish(cell, risk("db", "resolved"), risk("api"), risk("cache"))
    router.wait_for_metric("placerd_alerts_firing", 3)
    status, health = router.request("/healthz")
    assert (status, list(json.loads(health)["problems"])) == (200, [alertmanager.url])
    alertmanager.start()
    alertmanager.wait_for(web="critical", api="warn", cache="warn")
    router.wait_for_metric(UNREACHABLE, 0)
    assert router.metric(FAILURES) > 0


def test_a_restart_resolves_what_ended_meanwhile_and_never_fires_it(
    cell, alertmanager, hooks, start_router
):
    cell.create_topics(partitions=2)
    first = start_router(alertmanager.url)
    publish(cell, risk("web"), risk("db"), risk("api"))
    alertmanager.wait_for(web="warn", db="warn", api="warn")
    assert first.terminate() == 0

    jobs = [f"job-{number}" for number in range(1200)]  # more than one read
    for state in ("firing", "resolved"):
        cell.send("risks", *(risk(name, state) for name in jobs))
    publish(cell, risk("db", "resolved"), risk("web", level="critical"))
    start_router(alertmanager.url, hooks.url)
    alertmanager.wait_for(web="critical", api="warn")

    def posted():
        return [alert for body in hooks.bodies("/api/v2/alerts") for alert in body]

    wait_until(lambda: len(posted()) >= len(jobs) + 4, "the second member to have everything")
    last_resolution = risk("now")["time"]
    firing = [each["labels"] for each in posted() if each["endsAt"] > last_resolution]
    assert {(each["subject"], each["level"]) for each in firing} == {
        ("web", "critical"),
        ("api", "warn"),
    }
    assert max(map(len, hooks.bodies("/api/v2/alerts"))) == BATCH_ALERTS


def test_a_frozen_member_holds_up_no_other_and_catches_up(
    cell, alertmanager, start_router, tmp_path
):
    cell.create_topics()
    with Alertmanager(tmp_path / "slow") as slow:
        router = start_router(slow.url, alertmanager.url)
        publish(cell, risk("web"))
        slow.wait_for(web="warn")
        os.kill(slow.pid, signal.SIGSTOP)
        publish(cell, risk("db"))
        alertmanager.wait_for(web="warn", db="warn")
        publish(cell, risk("web", "resolved"))
        alertmanager.wait_for(db="warn")
        assert router.metric(FAILURES) == 0  # so the frozen one's first call is still waiting
        os.kill(slow.pid, signal.SIGCONT)
        slow.wait_for(db="warn")


def test_a_refusing_member_is_tried_again_and_its_password_is_never_shown(
    cell, hooks, start_router
):
    cell.create_topics()
    publish(cell, risk("web"))
    hooks.status = 302
    router = start_router(hooks.url.replace("//", "//ops:hunter2@") + "/am", alerts_resend_s=0.2)
    router.wait_for_metric("placerd_alerts_firing", 1)
    router.wait_for_metric(UNREACHABLE, 1)
    assert "status 302" in router.log_file.read_text()
    assert b"hunter2" not in router.request("/healthz")[1] + router.log_file.read_bytes()
    hooks.status = 200
    router.wait_for_metric(UNREACHABLE, 0)
    assert {(path, headers["Authorization"]) for path, headers, _ in hooks.posts} == {
        ("/am/api/v2/alerts", "Basic b3BzOmh1bnRlcjI=")
    }
    assert router.metric("placerd_alerts_following") == 1
