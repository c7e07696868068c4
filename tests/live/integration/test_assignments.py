"""What a node is told to run, and when."""

import json
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support import LiveCell
from tests.support.api import assignments
from tests.support.events import heartbeat, place
from tests.support.waiting import wait_until

TOKEN = "sesame"
WAITING = "placerd_assignment_calls_waiting"


@pytest.fixture(scope="module")
def cell(servers, tmp_path_factory):
    with LiveCell(servers, tmp_path_factory.mktemp("assignments")) as live:
        live.start_with_two_zones(token=TOKEN)
        live.start(token=TOKEN, http_connections=8, agent_connections=300).wait_for_role("standby")
        yield live


@pytest.fixture(params=[0, 1], ids=["leader", "standby"])
def daemon(cell, request):
    return cell.daemons[request.param]


@pytest.fixture
def threads():
    with ThreadPoolExecutor() as pool:
        yield pool


def ask(daemon, node, **parameters):
    status, answer = assignments(daemon.address, node, TOKEN, **parameters)
    assert status == 200, answer
    return answer


def new_nodes(cell, daemon, test):
    """Two, in a zone of their own, and fields that select them."""
    zone = f"{test}-{cell.daemons.index(daemon)}"
    names = f"{zone}/é 1", f"{zone}/é 2"
    cell.register(daemon, *(heartbeat(name, zone=zone, name=name) for name in names))
    return zone, names


def report(workload, node, state):
    fields = {"workload": workload, "node": node, "replica": 0, "state": state}
    return {"type": "replica.status", **fields}


def test_a_change_wakes_only_the_node_that_it_concerns(cell, daemon, threads):
    zone, (mine, other) = new_nodes(cell, daemon, "wakes")
    first = ask(daemon, mine)
    assert first.keys() >= {"as_of", "safe_for_s"}
    assert (first["cell"], first["replace_after_s"], first["replicas"]) == (cell.name, 120, [])
    waiting = threads.submit(ask, daemon, mine, after=first["as_of"], wait_s=50)
    daemon.wait_for_metric(WAITING, 1)

    cell.send("heartbeats", heartbeat(mine, 8, zone=zone, name=mine))
    seq = cell.decide(place(f"{zone}-other", selector={"name": other}))["seq"]
    assert len(ask(daemon, other, after=seq, wait_s=0)["replicas"]) == 1
    own = place(zone, selector={"name": mine}, data={"v": 1}, on_node_loss="replace")
    decision = cell.decide(own)
    answer = waiting.result()
    assert answer["as_of"] >= decision["seq"]
    assert answer["replicas"] == [
        {
            "workload": zone,
            "replica": 0,
            "generation": decision["generation"],
            "revision": 1,
            "state": "starting",
            "needs": {"cpu": 1},
            "data": {"v": 1},
            "fence": True,
        }
    ]
    assert ask(daemon, mine, after=first["as_of"], wait_s=50)["replicas"] == answer["replicas"]

    # Its sibling shares a record with it, and a report has no seq.
    both = own | {"id": f"{zone}-2", "replicas": 2, "selector": {"zone": zone}}
    seq = cell.decide(both)["seq"]
    answer = ask(daemon, mine, after=seq)
    waiting = threads.submit(ask, daemon, mine, after=answer["as_of"], wait_s=50)
    daemon.wait_for_metric(WAITING, 1)
    cell.send("heartbeats", report(zone, other, "started") | {"replica": 1})
    wait_until(lambda: ask(daemon, other)["replicas"][0]["state"] == "started", "the report")
    cell.send("heartbeats", report(zone, mine, "started"))
    assert waiting.result()["replicas"][0]["state"] == "started"


def test_both_ends_of_a_handover_and_each_revision_are_told_apart(cell, daemon):
    zone, (old, new) = new_nodes(cell, daemon, "ends")
    request = place(zone, selector={"zone": zone}, handover=True, data="one")
    assert cell.decide(request)["placements"][0]["node"] == old
    move = {"type": "workload.move", "id": f"{zone}-move", "workload": zone, "replica": 0}
    seq = cell.decide(move | {"to": new}, "control")["seq"]
    [leaving], [arriving] = (ask(daemon, each, after=seq)["replicas"] for each in (old, new))
    assert (leaving["to"], arriving["from"]) == (new, old)
    assert "from" not in leaving
    cell.send("heartbeats", report(zone, new, "started"))
    wait_until(lambda: ask(daemon, old)["replicas"] == [], "the handover's end")
    assert "from" not in ask(daemon, new)["replicas"][0]

    rolled = request | {"replicas": 2, "handover": False, "max_unavailable": 1}
    cell.decide(rolled | {"id": f"{zone}-two"})
    cell.send("heartbeats", report(zone, old, "started") | {"replica": 1})
    wait_until(lambda: ask(daemon, old)["replicas"][0]["state"] == "started", "the report")
    seq = cell.decide(rolled | {"id": f"{zone}-new", "data": "two", "needs": {"cpu": 2}})["seq"]
    entries = [ask(daemon, each, after=seq)["replicas"][0] for each in (old, new)]
    found = sorted((each["revision"], each["data"], each["needs"]["cpu"]) for each in entries)
    assert found == [(1, "one", 1), (2, "two", 2)]


def test_what_cannot_be_answered_is_never_an_empty_list(daemon):
    def status(node="a", **parameters):
        code, answer = assignments(daemon.address, node, TOKEN, **parameters)
        assert "replicas" not in answer
        return code, answer.get("field")

    assert status("nobody") == status("nobody", after=0, wait_s=50) == (404, None)
    assert status(after=10**9) == (503, None)
    assert status(after=-1) == status(after="x") == (400, "after")
    assert status(wait_s="nan") == status(wait_s=-1) == status(wait_s=10**6) == (400, "wait_s")
    assert status(wait=1) == (400, None)


def test_waiting_calls_and_other_connections_do_not_crowd_each_other_out(cell):
    standby = cell.daemons[1]
    host, port = standby.address.split(":")
    seq = ask(standby, "b")["as_of"]
    text = f"GET /v1/nodes/b/assignments?after={seq}&wait_s=50 HTTP/1.1\r\nHost: x\r\n"
    with ExitStack() as stack:
        calls = [stack.enter_context(socket.create_connection((host, port))) for _ in range(290)]
        for call in calls:
            call.sendall(f"{text}Authorization: Bearer {TOKEN}\r\n\r\n".encode())
        standby.wait_for_metric(WAITING, 290)
        for _ in range(50):
            stack.enter_context(socket.create_connection((host, port)))
        assert standby.health()["ok"]
        cell.decide(place("for-all", selector={"zone": "b"}))
        for call in calls:
            head, _, body = call.recv(65536).partition(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200")
            assert json.loads(body or call.recv(65536))["replicas"][0]["workload"] == "for-all"


def test_the_daemon_raises_its_limit_on_open_files(servers, tmp_path):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with LiveCell(servers, tmp_path) as cell:
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
        try:
            daemon = cell.start(agent_connections=2000)
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
        wait_until(lambda: daemon.request("/healthz")[0], "the daemon to listen")
        assert resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)[0] > 2512
