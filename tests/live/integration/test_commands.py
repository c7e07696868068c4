import asyncio
import json
import socket
from concurrent.futures import ThreadPoolExecutor

from placerd.cli.operate import draining, holdups, rollout
from placerd.cli.operate.sources import look_back
from placerd_consumers import Connection
from placerd_consumers.history import History
from tests.offline.commands.support import FLEET, objects, place, placerd, rows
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


def test_a_release_and_a_reboot_are_followed_to_their_ends(cell, monkeypatch):
    daemon = cell.start_leader()
    where = {"KAFKA": cell.servers.kafka, "HTTP": daemon.address, "CELL": cell.name}
    for name, value in where.items():
        monkeypatch.setenv(f"PLACERD_{name}", value)
    monkeypatch.setattr(holdups, "_PATIENCE_S", 0)
    monkeypatch.setattr(rollout, "_LOOK_EVERY_S", 0.02)
    monkeypatch.setattr(draining, "_LOOK_EVERY_S", 0.02)

    def db():
        return daemon.ask("query.workloads", workload="db")["workloads"][0]

    def report(replica, state="started"):
        event = {"type": "replica.status", "workload": "db", "replica": replica, "state": state}
        cell.send("heartbeats", event | {"node": db()["placements"][replica]["node"]})

    def once_it_waits(action, command, status=0):
        """Runs the command, and does the action when the command says what it waits for."""
        tell, pending = holdups.Lull.tell, [action]

        def tell_and_act(lull, lines):
            tell(lull, lines)
            if lines and pending:
                pending.pop()()

        with monkeypatch.context() as patch:
            patch.setattr(holdups.Lull, "tell", tell_and_act)
            return placerd(f"{command} --deadline 60", status=status)

    def update(data, **policy):
        spec = {"replicas": 2, "pin": ["a-1", "a-2"], "movable": False, "max_unavailable": 1}
        event = place("db", **spec, data=data, rollout=policy)
        placerd("apply -f -", stdin=json.dumps(event))

    policy = "- {type: policy.set, policy: {heartbeat_timeout_s: 0}}\n"
    placerd("apply -f -", stdin=policy + FLEET.partition("- {type: workload")[0] + VM)
    assert "(2 replicas)" in placerd("scale vm 2").stdout  # pinned, so on the control topic
    waiting = placerd("drain a-1 --deadline 0", status=1).stderr
    assert "has not yet taken over from a-1" in waiting
    placerd("release vm")
    placerd("uncordon a-1")
    update("v1")
    report(0)
    report(1)
    wait_until(lambda: db()["available"] == 2, "both to start")

    update("bad", auto_revert=True)
    failing = once_it_waits(lambda: report(0, "failed"), "rollout status db", status=1)
    assert "the update to revision 2 was reverted, as replica 0 failed to start" in failing.stderr
    report(0)
    placerd("rollout status db --revision 1 --deadline 60")
    update("v2", canary=1)
    paused = once_it_waits(lambda: report(0), "rollout status db", status=4)
    assert rows(paused)[1] == "paused db: revision 3, 1 of 2 updated, 2 of 2 available"
    placerd("promote db")
    done = once_it_waits(lambda: report(1), "rollout status db --revision 3")
    assert rows(done)[-1] == "done db: revision 3, 2 of 2 available"

    rebooting = placerd("drain a-1 --in-place --actor ann --reason kernel").stdout
    assert "stopped replica 0 on a-1 (drain) [by ann: kernel]" in rebooting
    assert "a-1 is empty but for 1 replica stopped in place" in rebooting
    blocked = placerd("drain --zone a --in-place --deadline 0", status=1).stderr
    assert "the budget of db allows 1 to be unavailable, and 1 is" in blocked
    assert "db/0 on a-1 is stopped" in blocked
    assert "To call it off: placerd uncordon --zone a" in blocked
    placerd("uncordon --zone a")
    waited = once_it_waits(lambda: report(0), "drain a-2 --in-place")
    assert "db/0 on a-1 has not reported that it started" in waited.stderr
    forced = placerd("drain --zone a --in-place --force").stdout
    assert "a-1, a-2 are empty but for 2 replicas stopped in place" in forced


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


def test_a_plan_for_the_fleet_is_shown_confirmed_and_followed(cell, monkeypatch):
    daemon = cell.start_leader()
    for name, value in {"KAFKA": cell.servers.kafka, "HTTP": daemon.address}.items():
        monkeypatch.setenv(f"PLACERD_{name}", value)
    monkeypatch.setenv("PLACERD_CELL", cell.name)
    cell_file = """
- {type: policy.set, policy: {heartbeat_timeout_s: 0}}
- {type: node.heartbeat, node: n1, capacity: {cpu: 8, memory: 8Gi}}
- {type: node.heartbeat, node: n2, capacity: {cpu: 8, memory: 8Gi}}
- {type: workload.place, workload: local, needs: {cpu: 1}, pin: n1}
- {type: workload.place, workload: vm, needs: {cpu: 1}, replicas: 3, target: n2, handover: true}
"""
    placerd("apply -f -", stdin=cell_file)
    command = "rebalance --fleet --goal consolidate"
    declined = placerd(command, stdin="", status=1)
    assert "The plan has 3 moves, and empties 1 node: n2." in rows(declined)
    assert daemon.ask("query.plan")["rebalance"] is None

    held = rows(placerd(f"{command} --deadline 0.6", stdin="y\n", status=5))
    assert held[-1] == "running 2 of 3 moves made; it waits, as earlier handovers have yet to end"
    wait_until(lambda: b"rebalance_moves_left 1" in daemon.request("/metrics")[1], "the metric")
    assert "fleet.cancel ends it" in placerd(f"{command} --yes", status=1).stdout
    started = {"type": "replica.status", "workload": "vm", "replica": 0, "state": "started"}
    cell.send("heartbeats", started | {"node": "n1"})
    assert rows(placerd("rebalance --fleet --follow"))[-1] == "done 3 of 3 moves made"
    assert "Note: no plan is running." in rows(placerd("rebalance --fleet --cancel"))
