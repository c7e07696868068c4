"""No event, client or full Redis stops a cell."""

import asyncio
import json
import socket
from base64 import b85encode
from contextlib import ExitStack, aclosing, suppress
from itertools import count
from random import Random

import confluent_kafka
import cramjam
import psutil
import pytest
import redis

from placerd.client import Change, Client
from placerd.local import RedisServer
from placerd.service.http.crowd import HELD_BYTES
from placerd_consumers.compression import MOST_BYTES
from tests.support import heartbeat, place, wait_until
from tests.support.losses import empty_redis

PATIENT = {"type": "policy.set", "id": "p", "policy": {"heartbeat_timeout_s": 0}}
GATE = """
from pathlib import Path
from placerd.plugins import Reads, node_filter

@node_filter(Reads.LABELS)
def gate(node, request):
    Path(request.args["reached"]).touch()
    while not Path(request.args["open"]).exists():
        sum(range(100_000))
    return True
"""


def register(cell, daemon, beats):
    cell.decide(PATIENT, "control")
    cell.send("heartbeats", *beats)
    wait_until(lambda: daemon.ask("query.nodes", limit=0)["total"] == len(beats), "the nodes")


def test_the_first_leader_answers_the_largest_request_while_nodes_join(cell):
    leader, standby = cell.start_leader(), cell.start()
    register(cell, leader, [heartbeat(f"n{n}", zone="abc"[n % 3]) for n in range(10_000)])
    standby.wait_for_role("standby")
    cell.send("requests", place("large", replicas=10_000), place("small"))
    joining = count(10_000)

    def answered():
        assert leader.request("/healthz")[0] == 200
        cell.send("heartbeats", heartbeat(f"n{next(joining)}"))
        return len(cell.messages("decisions")) == 3

    wait_until(answered, "both answers")
    assert len(cell.answer("large")["placements"]) == 10_000
    assert [each.metric("placerd_leader_terms_total") for each in (leader, standby)] == [1, 0]


def test_a_step_that_outlasts_the_lease_keeps_it_and_its_health(cell, tmp_path):
    (tmp_path / "gate.py").write_text(GATE)
    (info := tmp_path / "gate-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: gate\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[placerd.plugins]\ngate = gate:gate\n")
    daemon = cell.start_leader(environment={"PYTHONPATH": str(tmp_path)}, lease_s=2)
    register(cell, daemon, [heartbeat("only")])
    files = {name: tmp_path / name for name in ("reached", "open")}
    gate = {"name": "gate", "args": {name: str(path) for name, path in files.items()}}
    cell.decide({"type": "profile.put", "id": "q", "name": "slow", "filters": [gate]}, "control")
    cell.send("requests", place("slow", profile="slow"))
    wait_until(files["reached"].exists, "the step to begin")
    first_end = cell.redis.pexpiretime(cell.keys.lease)

    def outlasted():
        assert daemon.request("/healthz")[0] == 200
        return cell.redis.pexpiretime(cell.keys.lease) > first_end + 2500

    wait_until(outlasted, "the lease to be renewed for longer than it lasts")
    files["open"].touch()
    assert cell.answer("slow")["outcome"] == "placed"
    assert daemon.metric("placerd_leader_terms_total") == 1


async def test_a_set_too_large_for_a_record_is_followed_listed_and_healed(cell):
    daemon = cell.start_leader()
    beats = [heartbeat(f"{n:040}", zone="a") for n in range(120)]
    register(cell, daemon, beats)
    async with Client(cell.servers.kafka, cell=cell.name, http=daemon.address) as client:
        assert "changes_only" in (await client.place("w", replicas="all", per_node=100)).why
        first = await client.place("w", replicas="all", per_node=100, changes_only=True)
        assert (type(first), first.count, len(first.added)) == (Change, 12_000, 12_000)
        assert cell.wait_for_outputs("decisions", 4)[3]["parts"] > 1
        assert daemon.metric("placerd_decisions_total", outcome="placed") == 1
        listing = await client.workloads()
        assert listing.workloads[0].placements == first.added
        assert len((await client.workloads(node=beats[7]["node"])).workloads[0].placements) == 100

        revision = int(cell.redis.hget(cell.keys.summary, "revision"))
        await client.heartbeat("late", labels={"zone": "b"})
        async with aclosing(client.decisions(after=0, changes=True)) as stream, asyncio.timeout(60):
            _, whole, grown = [await anext(stream) for _ in range(3)]
        assert whole == first
        assert {each.node for each in grown.added} == {"late"}
        entries = [each for _, each in cell.redis.xrange(cell.keys.journal, revision + 1)]
        packed = [each[part] for each in entries for part in (b"records", b"outputs")]
        assert 0 < sum(len(cramjam.zstd.decompress(each)) for each in packed) < 60_000

        daemon.kill()
        empty_redis(cell)
        heir = cell.start_leader()
    async with Client(cell.servers.kafka, cell=cell.name, http=heir.address) as client:
        assert (await client.workloads()).workloads[0].placements == grown.applied_to(first.added)
        assert (await client.release("w")).type == "decision"
    assert not cell.redis.exists(cell.keys.table("replicas"))


def test_a_batch_that_expands_too_far_is_refused_in_every_codec(cell):
    daemon = cell.start_leader()
    register(cell, daemon, [heartbeat("only")])
    cell.configure("requests", {"max.message.bytes": str(8 << 20)})  # snappy packs loosely
    codecs = "gzip", "snappy", "lz4", "zstd"
    for codec in codecs:
        options = {"bootstrap.servers": cell.servers.kafka, "message.max.bytes": 10**9}
        producer = confluent_kafka.Producer(options | {"compression.type": codec})
        for value in b" " * (MOST_BYTES + 1), json.dumps(place(codec)) + " " * 2000:
            producer.produce(cell.topic("requests"), value)
            assert producer.flush(60) == 0
        assert cell.answer(codec)["outcome"] == "placed"
    letters = cell.wait_for_outputs("dead-letters", len(codecs))
    assert [each["source"]["offset"] for each in letters] == [0, 2, 4, 6]
    assert all("expands to over the limit of 64 MiB" in each["error"] for each in letters)


def noise(seed):
    """Text that hardly compresses."""
    return b85encode(Random(seed).randbytes(12_000)).decode()


@pytest.mark.parametrize("policy", ["noeviction", "volatile-lru"])
def test_the_journal_does_not_fill_a_small_redis(cell, tmp_path, policy):
    config = {"maxmemory": "12mb", "maxmemory-policy": policy, "appendonly": "no"}
    with RedisServer(tmp_path / "redis", config=config) as server:
        daemon = cell.start_leader(redis=server.url, batch_records=20)
        register(cell, daemon, [heartbeat("only")])
        for wave in range(12):
            ids = [f"{wave}-{number}" for number in range(50)]
            events = (place("w", id=each, data=noise(each)) for each in ids)
            cell.send("requests", *events)
            assert cell.answer(ids[-1])["outcome"] == "placed"
        assert ("may evict the lease" in daemon.log_file.read_text()) == (policy != "noeviction")
        if policy == "noeviction":
            with redis.Redis.from_url(server.url) as client:
                client.config_set("maxmemory", client.info()["used_memory"] - 300_000)
            assert cell.decide(place("last"))["outcome"] == "placed"
        assert daemon.metric("placerd_leader_terms_total") == 1


def connect(stack, daemon, sending=b""):
    host, port = daemon.address.split(":")
    client = stack.enter_context(socket.socket())
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.settimeout(60)
    client.connect((host, int(port)))
    client.sendall(sending)
    return client


def asking(body, length=None):
    head = f"POST /v1/query HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(body)}"
    return head.encode() + b"\r\n\r\n" + body


def is_closed(client):
    with suppress(ConnectionResetError):
        return client.recv(1) == b""
    return True


def test_idle_and_slow_clients_are_dropped_and_a_probe_always_gets_in(cell):
    daemon = cell.start_leader(http_connections=6, agent_connections=2, http_timeout_s=2)
    with ExitStack() as stack:
        sendings = [b"", b"GET /healthz HT", asking(b"{", length=100)] * 10
        clients = [connect(stack, daemon, each) for each in sendings]
        assert daemon.request("/healthz")[0] == 200
        held = psutil.Process(daemon.process.pid).net_connections()
        assert sum(str(each.laddr.port) in daemon.address for each in held if each.raddr) <= 8
        assert all(map(is_closed, clients))
    assert not [line for line in daemon.logs() if line["level"] == "error"]


def test_clients_that_do_not_read_hold_a_bounded_number_of_answers(cell):
    daemon = cell.start_leader()
    facts = {"facts": {"text": "x" * 16_000}}
    register(cell, daemon, [heartbeat(f"n{number}") | facts for number in range(700)])
    question = b'{"type": "query.nodes"}'
    let_in = HELD_BYTES // len(daemon.request("/v1/query", question)[1]) + 1
    with ExitStack() as stack:
        statuses = [
            connect(stack, daemon, asking(question)).recv(12)[9:] for _ in range(let_in + 2)
        ]
        assert statuses == [b"200"] * let_in + [b"429"] * 2
        assert daemon.ask("query.nodes", limit=0)["total"] == 700
    wait_until(lambda: daemon.request("/v1/query", question)[0] == 200, "their room to be free")
