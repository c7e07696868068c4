"""Plans for the fleet are made beside the decisions."""

import os
import signal

import pytest

from tests.support import heartbeat, place
from tests.support.scenario import nodes_of
from tests.support.waiting import wait_until

GATE = """
import os, time
from pathlib import Path
from placerd.plugins import Reads, node_filter

DAEMON, HERE = os.getpid(), Path(__file__).parent

@node_filter(Reads.USAGE)
def gate(node, request):
    while os.getpid() != DAEMON and not (HERE / "open").exists():
        (HERE / f"{os.getpid()}.child").touch()
        time.sleep(0.01)
    return True
"""
CONSOLIDATE = {"type": "fleet.rebalance", "id": "tidy", "goal": "consolidate"}
MOVE = {"workload": "small", "replica": 0, "from": "b", "to": "a"}


@pytest.fixture
def gated(tmp_path):
    """Settings for a daemon with a filter that stops its children, until there is a file."""
    (info := tmp_path / "gate-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: gate\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[placerd.plugins]\ngate = gate:gate\n")
    (tmp_path / "gate.py").write_text(GATE)
    return {"environment": {"PYTHONPATH": str(tmp_path)}}


def child(folder):
    [found] = wait_until(lambda: [*folder.glob("*.child")], "a child to plan")
    return int(found.stem)


def test_requests_are_decided_meanwhile_and_the_command_outlives_a_leader(cell, gated, tmp_path):
    first = cell.start_leader(**gated)
    policy = {"type": "policy.set", "id": "p", "policy": {"heartbeat_timeout_s": 0}}
    profile = {"type": "profile.put", "id": "g", "name": "gated", "filters": [{"name": "gate"}]}
    cell.send("control", policy, profile)
    cell.register(first, heartbeat("a", 8), heartbeat("b", 8))
    cell.decide(place("large", 4, target="a", movable=False), "control")
    cell.decide(place("small", target="b", profile="gated"))
    many = [f"node-{number}" for number in range(500)]  # too long to be decoded ahead
    cordon = {"type": "node.cordon", "id": "later", "node": "b"}
    cell.send("control", CONSOLIDATE | {"nodes": ["a", "b", *many]}, cordon)
    before = child(tmp_path)

    assert nodes_of(cell.decide(place("meanwhile", target="a"))) == ["a"]
    assert not {"tidy", "later"} & {each["request"] for each in cell.outputs("decisions")}
    assert first.terminate() == 0
    (tmp_path / f"{before}.child").unlink()

    second = cell.start_leader(**gated)
    child(tmp_path)
    (tmp_path / "open").touch()
    ack = cell.answer("tidy")
    assert (ack["moves"], ack["emptied"]) == ([MOVE], ["b"])
    assert cell.answer("later")["seq"] > ack["seq"]
    assert second.ask("query.plan")["rebalance"]["moved"] == 1

    cell.decide(cordon | {"type": "node.uncordon", "id": "again"}, "control")
    cell.decide(place("other", target="b", profile="gated"))
    for each in [*tmp_path.glob("*.child"), tmp_path / "open"]:
        each.unlink()
    cell.send("control", CONSOLIDATE | {"id": "unaided"})
    os.kill(child(tmp_path), signal.SIGKILL)
    assert cell.answer("unaided")["moves"] == [MOVE | {"workload": "other"}]


def test_a_new_leader_places_tightly_as_the_old_one_would(cell):
    daemon = cell.start_leader()
    policy = {"strategy": "tight", "heartbeat_timeout_s": 0}
    cell.decide({"type": "policy.set", "id": "p", "policy": policy}, "control")
    cell.register(daemon, *(heartbeat(name, 32) | {"gpus": [{"name": "0"}]} for name in "abcd"))
    for number, share in enumerate([0.7, 0.3, 0.7, 0.5]):
        assert cell.decide(place(f"w{number}", needs={"gpu": share}))["outcome"] == "placed"
    request = place("next", needs={"gpu": 0.3})
    preview = cell.decide(request | {"id": "preview", "dry_run": True})
    assert "stranded" in preview["why"]
    assert daemon.terminate() == 0
    cell.start_leader()
    decision = cell.decide(request)
    assert (decision["why"], nodes_of(decision)) == (preview["why"], nodes_of(preview))
