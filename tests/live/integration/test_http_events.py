"""POST /v1/events, sent to a standby."""

import asyncio
import socket
from contextlib import asynccontextmanager

import pytest

from placerd.client import Client, QueryFailed
from placerd.local.server import HOST
from placerd.service import Settings
from placerd.service.context import Context
from placerd.service.http import routes as http
from placerd_consumers.addresses import host_and_port
from tests.support import LiveCell, heartbeat, place
from tests.support.api import post

TOKEN = "open-sesame-0123456789"
TRACE = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


@pytest.fixture(scope="module")
def cell(servers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("http")
    (folder / "token").write_bytes(b"\xef\xbb\xbf" + TOKEN.encode() + b"\r\n")
    with LiveCell(servers, folder) as live:
        leader = live.start_leader()
        standby = live.start(token_file=folder / "token", log_level="debug")
        live.register(leader, heartbeat("a"))
        standby.wait_for_role("standby")
        yield live


def send(cell, event, token=TOKEN, **headers):
    return post(cell.daemons[1].address, "/v1/events", event, token, **headers)


def test_the_reply_is_the_answer_on_the_topic_with_the_callers_trace(cell):
    status, decision = send(cell, place("web", id=None, pin="a"), traceparent=TRACE)
    assert (status, decision["outcome"]) == (200, "placed")
    assert decision == cell.answer(decision["request"])
    [message] = [each for each in cell.messages("decisions") if each.key() == b"web"]
    assert message.headers() == [("traceparent", TRACE.encode())]
    status, ack = send(cell, {"type": "node.cordon", "node": "nowhere"})
    assert (status, ack["type"], ack["outcome"]) == (200, "ack", "rejected")


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b"{", 400, "not JSON"),
        (b" " * (2 << 20), 413, "1 MiB"),
        ({"type": ["x"]}, 400, "type: must be a string"),
        ({"type": "query.nodes"}, 400, "/v1/query"),
        (heartbeat("a"), 400, "through Kafka"),
        (place("web", id=1), 400, "id: must be"),
        (place("typo", replica=2), 400, "the nearest is 'replicas'"),
    ],
    ids=range(7),
)
def test_bad_input_is_named(cell, body, status, message):
    got, reply = send(cell, body)
    assert (got, reply["outcome"]) == (status, "invalid")
    assert message in reply["error"]


async def test_events_are_off_without_a_token_and_the_token_is_never_logged(cell):
    leader, standby = cell.daemons
    assert post(leader.address, "/v1/events", place("sneak"), TOKEN)[0] == 403
    assert [send(cell, place("sneak"), token)[0] for token in (None, TOKEN + "x")] == [401, 401]
    assert send(cell, place("sneak", dry_run=True))[1]["generation"] == 0
    with pytest.raises(QueryFailed, match=r"401.*token is wrong"):
        await Client(http=standby.address, cell=cell.name, token="other").workloads()
    assert await Client(http=standby.address, cell=cell.name, token=TOKEN).workloads()
    with socket.create_connection(host_and_port(standby.address)) as raw:  # a stray carriage return
        raw.sendall(f"GET /v1/x HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\r\n\r\n".encode())
        assert b" 400 " in raw.recv(100)
    assert TOKEN not in standby.log_file.read_text()


@asynccontextmanager
async def routes_alone(cell, **settings):
    """The routes of a daemon that never decides."""
    settings = Settings(kafka=cell.servers.kafka, cell=cell.name, http=f"{HOST}:0", **settings)
    async with http.listening(Context(settings, cell.redis)) as (address, _):
        yield lambda *request: asyncio.to_thread(post, address, *request)


async def test_with_no_leader_the_reply_says_what_is_known(servers, tmp_path):
    with LiveCell(servers, tmp_path) as empty:
        async with routes_alone(empty, token=TOKEN, answer_timeout_s=0.3) as call:
            status, reply = await call("/v1/events", place("late"), TOKEN)
            assert (status, reply["accepted"]) == (503, False)
            await asyncio.to_thread(empty.create_topics)
            async with asyncio.timeout(60):
                while not reply["accepted"]:
                    status, reply = await call("/v1/events", place("late"), TOKEN)
    assert (status, reply["outcome"], reply["request"]) == (504, "unknown", "late")


async def test_beyond_loopback_questions_need_a_token_too(cell, monkeypatch):
    monkeypatch.setattr(http, "is_loopback", lambda _: False)  # tests listen on nothing else
    async with routes_alone(cell) as call:
        status, reply = await call("/v1/query", {"type": "query.nodes"})
    assert status == 403
    assert "beyond loopback" in reply["error"] and "PLACERD_TOKEN" in reply["error"]
