"""A client with several addresses, some of them useless."""

import signal

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from placerd.client import Client, QueryFailed, Timeout, Withheld, WrongCell, daemons
from placerd.local.server import HOST, free_port
from tests.support import LiveCell
from tests.support.waiting import wait_until

TOKEN = "a-token"


async def test_the_client_finds_a_daemon_that_answers_for_its_cell(
    cell, servers, tmp_path, monkeypatch
):
    monkeypatch.setattr(daemons, "PATIENCE_S", 0.2)
    (tmp_path / "other").mkdir()
    down = f"{HOST}:{free_port()}"

    def client(*http, **options):
        return Client(down, cell=cell.name, http=http, token=TOKEN, over_http=True, **options)

    with LiveCell(servers, tmp_path / "other") as other:
        stranger = other.start(token=TOKEN)
        starting = cell.start(token=TOKEN, redis=f"redis://{down}")
        cell.start_with_two_zones(token=TOKEN)
        leader, frozen = cell.daemons[-1], cell.start(token=TOKEN).wait_for_role("standby")
        stranger.wait_for_role("leader")
        wait_until(lambda: starting.health()["role"] == "starting", "it to listen")

        with pytest.raises(WrongCell, match=other.name):
            await client(down, stranger.address).workloads()
        with pytest.raises(WrongCell):
            await client(stranger.address).place("stray")
        with pytest.raises(QueryFailed, match=f"no daemon at {down}.*503.*starting"):
            await client(down, starting.address).workloads()
        assert not (await client(down, starting.address).daemons.health(30))["ok"]

        frozen.process.send_signal(signal.SIGSTOP)
        useless = down, stranger.address, frozen.address
        placed = await client(*useless, leader.address).place("web", owner="shop", data=1)
        assert (placed.ok, placed.owner) == (True, "shop")
        patient = client(*useless, starting.address, leader.address)
        assert (await patient.daemons.health(30))["role"] == "leader"
        assert not (await patient.release("web")).ok
        assert (await patient.scale("web", 2, owner="ops", take_over=True)).owner == "ops"
        history = await patient.history("web")
        assert (history.complete, history.changes[-1].request) == (True, placed.request)
        [replica] = (await patient.assignments(placed.nodes[0])).replicas
        assert (replica.workload, replica.data, replica.raw["fence"]) == ("web", 1, False)
        [hidden] = (await Client(down, cell=cell.name, http=leader.address).workloads()).workloads
        with pytest.raises(Withheld):
            hidden.to_run(hidden.placements[0])
        with pytest.raises(Timeout, match="safe to repeat with id='r'"):
            await client(frozen.address, timeout_s=0.1).place("late", id="r")
        assert not stranger.ask("query.workloads")["workloads"]


async def test_a_change_keeps_its_id_when_a_daemon_takes_it_and_hangs_up():
    ids = []

    async def status(_request):
        return web.json_response({"cell": "main"})

    async def events(request):
        ids.append((await request.json())["id"])
        if len(ids) == 1:
            request.transport.close()
        return web.json_response({"type": "ack", "seq": 1, "request": ids[0], "outcome": "applied"})

    def server():
        app = web.Application()
        app.add_routes([web.get("/v1/status", status), web.post("/v1/events", events)])
        return TestServer(app)

    async with server() as first, server() as second:
        http = f"{HOST}:{first.port}, {HOST}:{second.port}"
        assert (await Client(f"{HOST}:{first.port}", http=http, over_http=True).cordon("a")).ok
    assert ids == [ids[0]] * 2


async def test_a_daemon_that_does_not_name_its_cell_in_a_header_is_asked_for_it():
    async def reply(request):
        is_status = request.path == "/v1/status"
        return web.json_response({"cell": "old"} if is_status else {"type": "answer"})

    app = web.Application()
    app.add_routes([web.get("/v1/status", reply), web.post("/v1/query", reply)])
    async with TestServer(app) as server:
        address, question = f"{HOST}:{server.port}", {"type": "query.nodes"}
        assert await Client(address, http=address, cell="old").query(question)
        with pytest.raises(WrongCell, match="serves the cell old, not main"):
            await Client(address, http=address).query(question)
