"""A made-up fleet with something of everything, and a browser to look at it."""

import secrets
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.debian import chromium
from tests.support.waiting import wait_until

TOKEN = "open-sesame"
TAG = "<img src=x onerror=alert(1)>"
ZONES = [
    *[("aws", "eu-west-1", zone) for zone in "abc"],
    *[("aws", "us-east-1", zone) for zone in "ab"],
    *[("hetzner", "fsn1", zone) for zone in ("dc1", "dc2")],
]
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@contextmanager
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium(), args=_QUIET)


def heartbeat(node, **fields):
    return {"type": "node.heartbeat", "node": node, **fields}


def place(workload, replicas=1, cpu=1, memory="1Gi", **fields):
    request = {"type": "workload.place", "id": secrets.token_hex(8), "workload": workload}
    return request | {"replicas": replicas, "needs": {"cpu": cpu, "memory": memory}} | fields


def machines(in_each_zone):
    for provider, region, zone in ZONES:
        for number in range(1, in_each_zone + 1):
            labels = {"provider": provider, "region": region, "zone": zone}
            cpu = (16, 16, 32)[number % 3]
            yield heartbeat(
                f"{region[:2]}-{zone}-{number:02}",
                labels=labels | {"disk": "ssd" if number % 2 else "hdd"},
                capacity={"cpu": cpu, "memory": f"{cpu * 4}Gi", "disk": "900Gi"},
                facts={"cpu": {"arch": "arm64" if provider == "hetzner" else "x86_64"}},
            )


def command(cell, kind, **fields):
    ack = cell.decide({"type": kind, "id": secrets.token_hex(8), **fields}, "control")
    assert ack["outcome"] == "applied", ack


def populate(cell, daemon):
    """45 nodes, of which one each is offline, cordoned and unverified, and two are unlabeled."""
    command(cell, "policy.set", policy={"heartbeat_timeout_s": 0})
    small = {"cpu": 4, "memory": "8Gi"}
    eu_b = {"provider": "aws", "region": "eu-west-1", "zone": "b"}
    others = [heartbeat("lab-1", capacity=small), heartbeat(TAG, capacity=small, labels={TAG: TAG})]
    cell.register(daemon, *machines(6), *others, heartbeat("eu-b-new", labels=eu_b))
    aws, ssd = {"provider": "aws"}, {"disk": "ssd"}
    requests = [
        place("postgres", 3, 8, "56Gi", selector=ssd | aws, labels={"app": "db"}, movable=False),
        place("kafka", 6, 6, "24Gi", selector=aws, labels={"app": "queue"}),
        place("batch", 20, 7, "12Gi", selector={"provider": "hetzner"}, labels={"app": "batch"}),
        place("search", 10, 5, "20Gi", selector={"region": "eu-west-1"}, labels={"app": "search"}),
        place("web", 24, 2, "4Gi", selector=aws, labels={"app": "web", "team": "shop"}),
        place("checkout", 6, 2, "6Gi", labels={"app": "checkout", "team": "shop"}),
        place("cache", 2, 1, "8Gi", selector={"zone": "c"}, labels={"app": "cache"}),
        place("cache", 2, 1, "8Gi", labels={"app": "cache"}),
        place(TAG, 1, labels={TAG: TAG}, selector={TAG: TAG}),
        place("warehouse", 1, 4, "200Gi", selector=ssd | aws, exclude=["eu-b-new"], explain=3),
    ]
    cell.send("requests", *requests)
    cell.answer(requests[-1]["id"])
    command(cell, "node.cordon", node="us-b-04")
    cell.send("heartbeats", heartbeat("fs-dc2-03", ready=False))
    wanted = {"node_offline/fs-dc2-03", "replicas_one_zone/cache"}
    wait_until(
        lambda: wanted <= {risk["key"] for risk in daemon.ask("query.risks")["risks"]}, "the risks"
    )
