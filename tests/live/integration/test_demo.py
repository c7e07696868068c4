"""`placerd demo`, and the example that needs no server."""

import json
import re
import signal
import socket
import subprocess

from placerd.demo.screen import Screen
from placerd.local.server import HOST
from tests.support.api import post
from tests.support.command import PLACERD, descendants, running

STORY = [
    r"placed web on \S+ \(zone \w\), \S+ \(zone \w\), \S+ \(zone \w\)",
    r"revisions web: \S+ runs 2, \S+ runs 1, \S+ runs 1",
    r"warn rollout_stalled/web: .* halted",
    r"revisions web: \S+ runs 1, \S+ runs 1, \S+ runs 1",
    r"reverted web runs web:1.0, with never fewer than 2 of 3 available",
    r"rejected db\n +why \S",
    r"refused .*3 by selector",
    r"nearest b-1",
    r"hint \S",
    r"warn replicas_one_zone/cache: \S",
    r"resolved replicas_one_zone/cache",
    r"critical zone_offline/eu-west-1/c: \S",
    r"moved web/\d from c-\d to [ab]-\d \(cause: node_loss\)",
    r"resolved zone_offline/eu-west-1/c",
]


def assert_story_told(output):
    assert [step for step in STORY if not re.search(step, output)] == [], output
    rollout = output[output.index("A bad version") : output.index("A rejection")]
    assert re.findall(r"available web: (\d) of 3", rollout) == ["2", "3"]
    assert len(set(re.findall(r"(\S+) runs 2", rollout))) == 1
    assert max(map(len, output.splitlines())) <= 80


def test_the_demo_tells_its_story_stays_if_asked_and_leaves_nothing(tmp_path):
    elsewhere = {"PLACERD_CREATE_TOPICS": "false", "TMPDIR": str(tmp_path), "COLUMNS": "80"}
    with running("demo", "--stay", **elsewhere) as demo:
        output = ""
        while "Still running" not in output:
            line = demo.stdout.readline()
            assert line, output + demo.stderr.read()
            output += line
        address, token = re.search(r"console http://(\S+)/#token=(\w+)", output).groups()
        drain = {"type": "node.drain", "node": "a-1", "dry_run": True}
        assert post(address, "/v1/events", drain, token)[1]["outcome"] == "applied"
        children = descendants(demo)
        demo.send_signal(signal.SIGINT)
        errors = demo.communicate(timeout=60)[1]
    assert (demo.returncode, "Traceback" in errors) == (0, False), errors
    assert_story_told(output)
    assert children and not any(child.is_running() for child in children)
    assert not list(tmp_path.iterdir())


def test_a_demo_that_is_offline_says_so_and_points_to_replay(tmp_path):
    with socket.socket() as closed:
        closed.bind((HOST, 0))  # ours, and never listening
        proxy = f"http://{HOST}:{closed.getsockname()[1]}"
        offline = dict.fromkeys(["HTTPS_PROXY", "https_proxy"], proxy)
        offline |= dict.fromkeys(["NO_PROXY", "no_proxy"], "")
        with running("demo", PATH=str(tmp_path), PLACERD_CACHE=str(tmp_path), **offline) as demo:
            errors = demo.communicate(timeout=120)[1]
    assert demo.returncode == 1
    assert "cannot install redis-server" in errors and "needs the network" in errors
    assert "placerd example | placerd replay -" in errors
    assert "Traceback" not in errors


def test_the_example_does_what_its_comments_say():
    events = subprocess.check_output([*PLACERD, "example"])
    lines = subprocess.check_output([*PLACERD, "replay", "-"], input=events).splitlines()
    outputs = [json.loads(line) for line in lines]
    answers = [each for each in outputs if each["type"] == "decision"]
    assert [each["outcome"] for each in answers] == ["placed", "rejected", "placed", "released"]
    assert {each["zone"] for each in answers[0]["placements"]} == {"a", "b"}
    assert answers[1]["hints"]
    risk = [each["state"] for each in outputs if each.get("key") == "replicas_one_zone/cache"]
    assert risk == ["firing", "resolved"]


def test_a_senders_text_is_neither_markup_nor_an_escape_code(capsys):
    Screen().output({"type": "decision", "workload": "[red]x\x1b[2J:fire:", "outcome": "released"})
    assert capsys.readouterr().out.split() == ["released", "[red]x\ufffd[2J:fire:"]
