"""`placerd agent --exec` in a live cell."""

import signal
import subprocess
from itertools import pairwise

import pytest

from tests.live.agents.nodes import NODE_TOKEN, frozen
from tests.support import wait_until
from tests.support.runs import doubles, script

AWKWARD = "../$(touch x); `y` 'é' /z"


@pytest.fixture(scope="module", autouse=True)
def two_nodes(nodes):
    """On b1 a replica is ready while a file has its workload's name. The slow cases start now."""
    (nodes.folder / "ready").mkdir()
    ready = script(nodes.folder / "is-ready", f'test -e "{nodes.folder}/ready/$PLACERD_WORKLOAD"')
    nodes.add("a1")
    nodes.add("b1", f"--ready={ready}")
    nodes.wait_until_online()
    (nodes.folder / "ready/quitter").touch()
    nodes.place("broken", pin="b1", data={"exit": 3})
    nodes.place("quitter", pin="b1", data={"exit": 0, "after_s": 2})


def test_the_program_gets_its_assignment_and_names_and_none_of_the_agents_settings(nodes):
    data = {"PATH": "/nowhere", "command": "$(reboot)"}
    nodes.place(AWKWARD, pin="a1", needs={"cpu": "100m"}, data=data)
    nodes.wait_for(AWKWARD, state="started")
    [run] = nodes.runs.all(AWKWARD)
    assert (run.given["data"], run.given["needs"]) == (data, {"cpu": 0.1})
    own = {k[8:]: v for k, v in run.environment.items() if k.startswith("PLACERD_")}
    assert "touch" not in own.pop("ASSIGNMENT")
    names = {"CELL": nodes.cell.name, "NODE": "a1", "WORKLOAD": AWKWARD}
    assert own == names | {"REPLICA": "0", "REVISION": "1"}
    assert run.environment["COLOUR"] == "green"
    assert NODE_TOKEN not in str(run.environment)
    nodes.send("workload.release", workload=AWKWARD)
    wait_until(lambda: not nodes.runs.live(AWKWARD), "it to stop")
    assert nodes.runs.all(AWKWARD)[0].got_sigterm


def test_readiness_ends_a_handover_and_is_watched_afterwards(nodes):
    nodes.place("web", handover=True, target="a1")
    nodes.wait_for("web", node="a1", state="started")
    nodes.send("workload.move", workload="web", replica=0, to="b1")
    wait_until(lambda: len(nodes.runs.live("web")) == 2, "both ends to run")
    assert nodes.runs.live("web")[1].given["from"] == "a1"
    assert nodes.listed("web")["placements"][0]["from"] == "a1"
    (ready := nodes.folder / "ready/web").touch()
    wait_until(lambda: [run.node for run in nodes.runs.live("web")] == ["b1"], "the old end's stop")
    ready.unlink()
    assert nodes.wait_for("web", state="unhealthy")["message"] == "not ready: exit status 1"
    ready.touch()
    nodes.wait_for("web", state="started")
    assert len(nodes.runs.all("web")) == 2


def test_a_fenced_replica_that_is_slow_to_stop_is_awaited(nodes):
    nodes.place("db", target="a1", on_node_loss="replace", data={"ignores_sigterm": True})
    wait_until(lambda: nodes.runs.live("db"), "it to run")
    nodes.send("workload.move", workload="db", replica=0, to="b1")
    wait_until(lambda: [run.node for run in nodes.runs.live("db")] == ["b1"], "it to move")
    assert doubles(nodes.runs.all("db")) == []


def test_a_new_agent_takes_over_what_runs_and_a_second_is_refused(nodes):
    nodes.place("kept", pin="a1", on_node_loss="replace")
    nodes.place("dropped", pin="a1")
    nodes.wait_for("kept", state="started")
    second = subprocess.run(
        nodes.agents["a1"].args, env={"PLACERD_TOKEN": NODE_TOKEN}, capture_output=True, timeout=60
    )
    assert (second.returncode, b"another agent already runs" in second.stderr) == (2, True)
    nodes.agents["a1"].send_signal(signal.SIGTERM)
    assert nodes.agents["a1"].wait(60) == 0
    nodes.send("workload.release", workload="dropped")
    assert nodes.runs.live("dropped")
    nodes.start("a1")
    wait_until(lambda: not nodes.runs.live("dropped"), "what was released meanwhile to stop")
    [kept] = nodes.runs.all("kept")
    assert kept.is_live and not kept.got_sigterm


def test_a_replica_is_stopped_in_place_and_started_again(nodes):
    nodes.add("c1")
    nodes.wait_until_online()
    nodes.place("disk", pin="c1", movable=False)
    nodes.wait_for("disk", state="started")
    nodes.send("node.drain", node="c1", in_place=True)
    wait_until(lambda: not nodes.runs.live("disk"), "it to stop")
    nodes.send("node.uncordon", node="c1")
    nodes.wait_for("disk", state="started")
    assert [run.is_live for run in nodes.runs.all("disk")] == [False, True]


def test_a_report_that_was_lost_or_overruled_is_repeated(nodes):
    nodes.place("steady", pin="a1")
    nodes.wait_for("steady", state="started")
    report = {"type": "replica.status", "node": "a1", "workload": "steady", "replica": 0}
    with frozen(nodes.agents["a1"].pid):
        nodes.cell.send("heartbeats", report | {"state": "unhealthy"})
        nodes.wait_for("steady", state="unhealthy")
    nodes.place("nudge", pin="a1")  # a state alone may wake no waiting call
    nodes.wait_for("steady", state="started")


def test_what_never_starts_is_tried_ever_more_slowly_and_then_fails(nodes):
    assert nodes.wait_for("broken", failed=True)["message"] == "exit status 3"
    gaps = [b.started - a.last_seen for a, b in pairwise(nodes.runs.all("broken"))]
    assert all(gap >= least for gap, least in zip(gaps, (1, 2, 4), strict=True))
    nodes.place("broken", pin="b1", data={"exit": 3})
    wait_until(lambda: len(nodes.runs.all("broken")) > 4, "the next request to start it again")


def test_a_job_that_exits_cleanly_is_run_once_and_completed(nodes):
    nodes.place("job", pin="a1", run_s=600, data={"exit": 0})
    wait_until(lambda: nodes.listed("job") is None, "it to be released")
    assert len(nodes.runs.all("job")) == 1


def test_a_service_that_exits_cleanly_is_started_again(nodes):
    wait_until(lambda: len(nodes.runs.all("quitter")) >= 3, "more starts")
    placement = nodes.wait_for("quitter", state="unhealthy", message="exit status 0")
    assert "failed" not in placement
