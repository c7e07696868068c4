"""The commands on a workload with `changes_only`, whose set is longer than a page."""

import json

from tests.offline.commands.support import placerd
from tests.support import heartbeat, place

EVENTS = [
    heartbeat("a"),
    heartbeat("b"),
    heartbeat("b") | {"lables": {}},
    place("agent", cpu=0, replicas="all", per_node=2600, changes_only=True),
]


def run(command):
    return placerd(f"{command} --from -", stdin="\n".join(map(json.dumps, EVENTS)))


def test_they_count_the_whole_set_and_say_what_changed():
    assert "5,200/5,200" in run("workloads").stdout
    assert "agent: added a, b; holds 5,200" in run("watch").stdout
    preview = json.loads(run("place w --replicas all --changes-only --dry-run --json").stdout)
    assert (preview["count"], "placements" in preview) == (2, False)


def test_ignored_heartbeat_fields_are_named():
    assert "heartbeats of b are ignored: lables" in run("nodes").stderr
