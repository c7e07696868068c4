"""`GET /v1/decisions` on a topic that is busier than it reads."""

import asyncio
import json
from contextlib import aclosing
from types import SimpleNamespace

from aiohttp.test_utils import make_mocked_request

from placerd.service.http import decision_window, recent
from placerd_consumers import Connection, ensure_topics


def decisions(seqs, outcome="placed", why="it fits"):
    return [
        {"type": "decision", "seq": seq, "workload": f"w{seq}", "outcome": outcome, "why": why}
        | {"time": ""}
        for seq in seqs
    ]


async def test_it_searches_a_flood_finds_old_decisions_and_lets_go(cell, monkeypatch):
    monkeypatch.setattr(decision_window, "READ_EVERY_S", 0)
    monkeypatch.setattr(decision_window, "READ_RECORDS", 2000)
    monkeypatch.setattr(decision_window, "READ_BYTES", 2 << 20)
    connection = Connection(cell.servers.kafka, 60)
    settings = SimpleNamespace(connection=connection, cell=cell.name)
    partitions = await ensure_topics(connection, cell.name)
    routes = recent.RecentDecisions(SimpleNamespace(settings=settings, partitions=partitions))

    async def listed(query=""):
        reply = await routes.get_list(make_mocked_request("GET", f"/v1/decisions?{query}"))
        body = json.loads(reply.body)
        return [each["seq"] for each in body.pop("decisions")], body

    async def found(seq):
        reply = await routes.get_one(make_mocked_request("GET", "/", match_info={"seq": str(seq)}))
        return json.loads(reply.body).get("workload")

    async with aclosing(routes):
        cell.send("decisions", *decisions([1], "rejected"), b"not JSON", *decisions([2, 1, 2]))
        cell.send(
            "decisions", {"type": "preview", "seq": 3, "time": ""}, *decisions([4], "rejected")
        )
        assert await listed() == ([4, 2, 1], {"unread": 0, "more": False, "skipped": 0})

        cell.send("decisions", *decisions(range(5, 1500)), *decisions(range(1000, 3000)))
        seqs, extent = await listed()
        assert (seqs, extent["unread"], extent["more"]) == ([*range(2999, 2899, -1)], 0, True)
        assert 3000 < extent["skipped"] <= 3495 - 100

        seqs, extent = await listed("outcome=rejected")  # it takes two reads to get to them
        assert (seqs, extent["unread"]) == ([], 3502 - 2000)
        seqs, extent = await listed("outcome=rejected")
        assert (seqs, extent["unread"], extent["more"]) == ([4, 1], 0, False)
        monkeypatch.setattr(decision_window, "SEARCHED_RECORDS", 1000)
        assert await listed("workload=w5") == ([], {"unread": 0, "more": True, "skipped": 0})
        for seq in (5, 999, 1000, 1499, 1500, 2999):  # around the repeats, and mostly never read
            assert await found(seq) == f"w{seq}"
        assert await found(3000) is None

        cell.send("decisions", *decisions(range(3000, 3100), why="x" * 100_000))
        monkeypatch.setattr(recent, "IDLE_S", 0)
        seqs, _ = await listed()
        assert seqs[0] == 3099 and sum(seq >= 3000 for seq in seqs) < 40
        await asyncio.wait_for(routes._closing, 60)
        assert routes._log is None and not routes._windows
