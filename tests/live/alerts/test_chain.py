"""From heartbeats to a team's webhook, with nothing stood in for."""

import asyncio
from contextlib import asynccontextmanager

from placerd.client import Client
from tests.live.alerts.support import Alertmanager, risk, sample_for
from tests.support import wait_until

FLEET = ("a1", "a2", "b1", "b2", "c1")


@asynccontextmanager
async def heartbeats(client, alive):
    """Keep reporting the nodes in `alive`, which the caller may change."""

    def beat(node):
        return client.heartbeat(node, capacity={"cpu": 8}, labels={"region": "eu", "zone": node[0]})

    async def report():
        while not done.is_set():
            await asyncio.gather(*map(beat, alive))
            await asyncio.sleep(0.1)

    done = asyncio.Event()
    reporter = asyncio.create_task(report())
    try:
        yield
    finally:
        done.set()
        await reporter


async def until(condition, what):
    return await asyncio.to_thread(wait_until, condition, what)


def subjects(notifications, status):
    alerts = [alert for each in notifications for alert in each["alerts"]]
    return {alert["labels"]["subject"] for alert in alerts if alert["status"] == status}


async def test_a_silent_zone_pages_the_right_team_once_and_then_resolves(
    cell, hooks, start_router, tmp_path
):
    with Alertmanager(tmp_path / "alertmanager", sample_for(hooks)) as alertmanager:
        start_router(alertmanager.url, alerts_runbook="https://wiki.invalid/runbook")
        daemon, alive = cell.start_leader(), set(FLEET)
        async with Client(cell.servers.kafka, cell=cell.name) as client, heartbeats(client, alive):
            await until(lambda: len(daemon.ask("query.nodes")["nodes"]) == len(FLEET), "the fleet")
            for name, node, team in [
                ("web", "a1", "shop"),
                ("cart", "a2", "shop"),
                ("etl", "b1", "data"),
            ]:
                placed = await client.place(
                    name, needs={"cpu": 1}, prefer=node, labels={"team": team}
                )
                assert [each.node for each in placed.placements] == [node]
            await client.set_policy(heartbeat_timeout_s=3)

            alive -= {"a1", "a2"}
            [page] = await until(lambda: hooks.bodies("/shop-pager"), "the team's page")
            [outage] = await until(lambda: hooks.bodies("/platform-pager"), "the zone's page")
            inhibited = {
                each["labels"]["subject"]
                for each in alertmanager.alerts()
                if each["status"]["inhibitedBy"]
            }
            told = {path for path, *_ in hooks.posts}

            alive |= {"a1", "a2"}
            for path, ended in (("/shop-pager", {"web", "cart"}), ("/platform-pager", {"eu/a"})):
                await until(
                    lambda p=path, e=ended: subjects(hooks.bodies(p), "resolved") == e,
                    f"the resolution at {path}",
                )
            await until(lambda: not alertmanager.alerts(), "every alert to end")

    assert subjects([page], "firing") == {"web", "cart"}
    assert page["commonLabels"] == {
        "alertname": "PlacerdReplicasMissing",
        "kind": "replicas_missing",
        "level": "critical",
        "cell": cell.name,
        "zone": "eu/a",
        "team": "shop",
    }
    link = "https://wiki.invalid/runbook#replicas_missing"
    assert page["commonAnnotations"] == {"runbook_url": link}
    assert all("0 of 1 replica online" in a["annotations"]["summary"] for a in page["alerts"])
    assert subjects([outage], "firing") == {"eu/a"}
    assert inhibited == {"a1", "a2"}
    assert told == {"/shop-pager", "/platform-pager"}
    assert hooks.bodies("/shop-pager")[-1]["status"] == "resolved"


def test_neither_a_cordoned_zone_nor_a_standing_alert_hides_a_blocked_drain(
    cell, hooks, start_router, tmp_path
):
    def publish(kind, subject, **fields):
        key = f"{kind}/{subject}"
        cell.send(
            "risks", risk(None, key=key, kind=kind, zone="eu/a", labels={}, **fields), key=key
        )

    def named():
        alerts = [alert for each in hooks.bodies("/platform-chat") for alert in each["alerts"]]
        return {alert["labels"]["workloads"] for alert in alerts if alert["status"] == "firing"}

    cell.create_topics()
    with Alertmanager(tmp_path / "alertmanager", sample_for(hooks)) as alertmanager:
        start_router(alertmanager.url)
        publish("zone_offline", "eu/a", level="info")
        alertmanager.wait_for(**{"eu/a": "info"})
        publish("drain_blocked", "a1", node="a1", workloads=["web"])
        wait_until(lambda: "web" in named(), "the first notification")
        publish("drain_blocked", "a1", node="a1", workloads=["web", "db"])
        wait_until(lambda: "db,web" in named(), "a notification of the newcomer")
        alertmanager.wait_for(**{"eu/a": "info", "a1": "warn"})
    assert {path for path, *_ in hooks.posts} == {"/platform-chat"}
