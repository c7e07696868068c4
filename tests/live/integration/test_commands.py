import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor

from placerd.cli.operate.sources import look_back
from placerd_consumers import Connection
from placerd_consumers.history import History
from tests.offline.commands.support import FLEET, objects, placerd, rows
from tests.support.waiting import wait_until

VM = "- {type: workload.place, workload: vm, pin: a-1, handover: true, needs: {cpu: 1}}\n"


def test_an_operators_day(cell, monkeypatch):
    daemon = cell.start_leader()
    for name, value in {"KAFKA": cell.servers.kafka, "HTTP": daemon.address}.items():
        monkeypatch.setenv(f"PLACERD_{name}", value)
    assert f"give --cell {cell.name}" in placerd("nodes", status=2).stderr
    monkeypatch.setenv("PLACERD_CELL", cell.name)

    policy = "- {type: policy.set, policy: {heartbeat_timeout_s: 0}}\n"
    placerd("apply -f -", stdin=FLEET + "- {type: node.cordon}", status=2)
    placerd("apply -f - --dry-run", stdin=FLEET, status=1)
    assert "Nodes 0" in rows(placerd("status"))
    applied = rows(placerd("apply -f -", stdin=policy + FLEET + VM, status=1))
    assert applied[-1] == "7 events: 1 applied, 3 sent, 2 placed, 1 rejected."

    assert "hint ask for at most 31Gi memory" in rows(placerd("explain db"))
    [verdict] = objects(placerd("explain db --node a-2 --json"))
    assert [each["check"] for each in verdict["failed"]] == ["selector", "memory"]
    far_back = placerd("explain web --search 1")
    assert "chosen 1 a-1" in rows(far_back)
    assert "last change. A later rejection would be over 1 decision back" in far_back.stderr
    assert "the last 1 decision (" in placerd("explain wbe --search 1", status=2).stderr

    def finish_the_handover():
        def moving():
            [where] = daemon.ask("query.workloads", workload="vm")["workloads"][0]["placements"]
            return "from" in where and where["node"]

        report = {"type": "replica.status", "workload": "vm", "replica": 0, "state": "started"}
        cell.send("heartbeats", report | {"node": wait_until(moving, "the handover")})

    with ThreadPoolExecutor() as pool:
        agent = pool.submit(finish_the_handover)
        drained = placerd("drain a-1").stdout
        agent.result()
    assert "web: moved a-1 -> a-2 (drain)" in drained
    assert "(handover)" in drained
    assert "a-1 is empty" in drained
    assert "cannot move web" in placerd("drain b-1", status=1).stderr

    cell.send("requests", b"\x1b[2J")
    cell.wait_for_outputs("dead-letters", 1)
    assert "event \\x1b[2J" in rows(placerd("dead-letters"))


async def test_looking_back_reads_little_of_a_long_topic(cell):
    await asyncio.to_thread(cell.create_topics)
    acks = [{"type": "ack", "seq": seq, "time": ""} for seq in range(1, 3001)]
    await asyncio.to_thread(cell.send, "decisions", *acks)
    looked_at = []

    def is_wanted(record):
        looked_at.append(record.offset)
        return record.offset == 2500

    async with History.open(Connection(cell.servers.kafka, 60), cell.name, "decisions") as history:
        spans = await history.spans(["decisions"])
        [found] = await look_back.newest(history, spans, 50_000, is_wanted)
        assert (found.offset, len(looked_at)) == (2500, 1024)
        assert not await look_back.newest(history, spans, 499, is_wanted)
        for seq in (1, 1501, 3000):
            assert await look_back.output_numbered(history, spans, seq) == acks[seq - 1]


def test_a_server_that_is_down_is_named():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        assert address in placerd("status --http", address, status=3).stderr
        assert address in placerd("cordon a --kafka", address, status=3).stderr
