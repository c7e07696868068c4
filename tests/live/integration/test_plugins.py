"""The example plugin package, installed by pip and found by its entry points."""

import json
import os
import subprocess
import sys

import pytest

from tests import CHECKOUT
from tests.support import heartbeat, place
from tests.support.command import PLACERD
from tests.support.scenario import nodes_of

EXAMPLE = CHECKOUT / "docs" / "example-plugin"
NODES = [
    heartbeat("dear", cpu=64) | {"metrics": {"price": 64}, "facts": {"images": ["nginx"]}},
    heartbeat("cheap", cpu=8) | {"metrics": {"price": 2}},
    heartbeat("unpriced", cpu=128),
]
PROFILE = {
    "type": "profile.put",
    "id": "profile",
    "name": "thrifty",
    "filters": [{"name": "max_replicas", "args": {"limit": 1}}],
    "weighers": [
        {"name": "image_cached", "multiplier": 10},
        {"name": "price_per_core", "multiplier": -1},
    ],
}
REQUESTS = [
    place("a", profile="thrifty", labels={"image": "nginx"}),
    *(place(name, profile="thrifty") for name in "bcd"),
]


def assert_decided_by_the_plugins(decisions):
    assert list(map(nodes_of, decisions)) == [["dear"], ["cheap"], ["unpriced"], []]
    assert decisions[-1]["rejected"] == {"max_replicas": 3}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment of a process that has the package."""
    target = tmp_path_factory.mktemp("site")
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", "install"]
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, *offline, "--target", target, EXAMPLE], check=True)
    return {"PYTHONPATH": str(target)}


def run(arguments, environment, events=()):
    return subprocess.run(
        [*PLACERD, *arguments],
        input="\n".join(map(json.dumps, events)),
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=60,
    )


def test_a_replay_finds_them(installed):
    bad = PROFILE | {"id": "bad", "filters": [{"name": "max_replicas"}]}
    done = run(["replay", "-"], installed, [*NODES, PROFILE, bad, *REQUESTS])
    applied, refused, *decisions = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, applied["outcome"]) == (0, "applied")
    assert "'max_replicas' refused its args: it needs a whole number" in refused["error"]
    assert_decided_by_the_plugins(decisions)


def test_a_daemon_runs_them_and_outlives_one_that_raises(installed, cell):
    daemon = cell.start_leader(environment=installed)
    cell.register(daemon, *NODES)
    assert cell.decide(PROFILE, "control")["outcome"] == "applied"
    assert_decided_by_the_plugins([cell.decide(request) for request in REQUESTS])
    assert daemon.metric("placerd_plugin_duration_seconds_count", plugin="price_per_core") > 0

    cell.register(daemon, heartbeat("odd") | {"facts": {"images": 7}})
    failed = cell.decide(place("e", profile="thrifty"))
    assert failed["outcome"] == "invalid"
    assert failed["error"].startswith("plugin 'image_cached' failed: TypeError")
    assert cell.decide(place("f"))["outcome"] == "placed"
    assert daemon.metric("placerd_plugin_errors_total", plugin="image_cached") == 1
    assert daemon.metric("placerd_plugin_errors_total") == 1


@pytest.mark.parametrize("command", ["replay", "run"])
def test_a_plugin_that_cannot_be_loaded_stops_the_start(command, servers, tmp_path):
    info = tmp_path / "broken-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[placerd.plugins]\nlost = no_such_module:lost\n")
    own = {"PLACERD_KAFKA": servers.kafka, "PLACERD_REDIS": servers.redis}
    arguments = ["replay", "-"] if command == "replay" else ["run"]
    done = run(arguments, own | {"PYTHONPATH": str(tmp_path)})
    assert done.returncode == 2
    assert done.stderr.startswith(f"placerd {command}: plugin 'lost' cannot be loaded")
