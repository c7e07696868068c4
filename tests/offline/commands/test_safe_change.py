"""The commands for budgets, rollouts and maintenance, on a file of events."""

import json
import shlex

import pytest

from tests.offline.commands.support import objects, offline, place, placerd, rows

NODES = ["a-1", "a-2", "b-1"]
SPARE = {"type": "node.heartbeat", "node": "c-1", "labels": {"region": "eu", "zone": "c"}}


def report(replica, state="started", workload="api", **more):
    subject = {"node": NODES[replica], "workload": workload, "replica": replica}
    return {"type": "replica.status", **subject, "state": state, **more}


def api(data="v1", **more):
    spec = {"replicas": 3, "pin": NODES, "rollout": {"canary": 1}, "data": data}
    return place("api", **spec | more)


def order(verb, **more):
    return {"type": f"workload.{verb}", "workload": "api", **more}


SERVING = [api(), *map(report, range(3))]
CANARY = [*SERVING, api("v2", actor="ann", reason="ticket 7")]
HALTED = [*CANARY, report(0, "failed", message="exit status 1")]
PROMOTED = [*CANARY, report(0), order("promote", id="go", actor="bob")]


@pytest.mark.parametrize(
    ("events", "status", "line", "told"),
    [
        (SERVING, 0, "done api: revision 1, 3 of 3 available", ""),
        (CANARY, 5, "paused api: revision 2, 1 of 3 updated, 2 of 3", "api/0 on a-1 has not rep"),
        ([*CANARY, report(0)], 4, "paused api: revision 2, 1 of 3 updated, 3", "promote api"),
        (HALTED, 1, "halted api: revision 2", "exit status 1"),
        (HALTED, 1, "halted api: revision 2", "revision 1: placerd revert api"),
        (PROMOTED, 5, "rolling api: revision 2, 2 of 3", "allows 1 to be unavailable, and 1 is"),
        ([*PROMOTED, report(1), report(2)], 0, "done api: revision 2, 3 of 3 available", ""),
    ],
)
def test_a_rollouts_status_is_its_exit_status(events, status, line, told):
    result = offline("rollout status api", *events, status=status)
    assert rows(result)[0].startswith(line)
    assert told in result.output


def test_an_automatic_revert_from_before_its_first_look_is_a_failure():
    auto = {"rollout": {"auto_revert": True}}
    failure = report(0, "failed", message="exit status 7")
    going_back = [api(**auto), *map(report, range(3)), api("v2", **auto), failure]
    told = offline("rollout status api", *going_back, status=1).stderr
    assert "revision 2 was reverted" in told and "exit status 7" in told
    assert "placerd rollout status --revision 1 api" in told
    assert "halted too" in offline("rollout status api", *going_back, failure, status=1).stderr
    back = [*going_back, report(0)]
    assert "revision 2 was reverted" in offline("rollout status api", *back, status=1).stderr
    offline("rollout status api --revision 1", *back)
    offline("rollout status api", *back, api(**auto, id="again"))


def test_a_script_can_insist_on_its_revision():
    reverted = [*HALTED, order("revert"), report(0)]
    assert objects(offline("rollout status api --json", *reverted))[0]["rollout"] is None
    assert "1, not 2" in offline("rollout status api --revision 2", *reverted, status=1).stderr
    assert "'apo' is not placed" in offline("rollout status apo", status=2).stderr


def test_listings_show_a_rollout_and_who_caused_it():
    assert "api placed 3/3 2 2 (paused 1/3) - - a-1, a-2 +1" in rows(offline("workloads", *CANARY))
    assert "api unhealthy 3/3 2 1" in " ".join(
        rows(offline("workloads", *SERVING, report(1, "unhealthy")))
    )
    assert "Rollouts 1: 1 halted" in rows(offline("status", *HALTED))
    assert "asked by ann: ticket 7" in rows(offline("explain api", *CANARY))
    assert {"asked by bob", "follows request go"} <= set(rows(offline("explain api", *PROMOTED)))
    assert "2 of 3 updated (rollout) [by bob]" in offline("watch", *PROMOTED).stdout


def test_each_change_is_signed(monkeypatch):
    monkeypatch.setenv("LOGNAME", "carol")
    for command in (
        *("place x", "scale web 1", "move web 0", "restart api", "promote api", "revert api"),
        *("release api", "rebalance web", "cordon a-1", "uncordon a-1", "drain c-1"),
        "remove-node c-1 --retire",
    ):
        [answer] = objects(offline(f"{command} --reason why --dry-run --json", *HALTED, SPARE))
        assert (answer["actor"], answer["reason"]) == ("carol", "why"), command
    assert objects(offline("cordon a-1 --actor dan --dry-run --json"))[0]["actor"] == "dan"
    assert "reason" in offline(f"cordon a-1 --reason {'x' * 254} --dry-run", status=2).stderr


def test_a_file_with_ids_can_be_applied_again_by_anyone(tmp_path):
    named = place("x", id="x-1")
    events = [named, place("y"), place("z", actor="own")]
    (file := tmp_path / "new.jsonl").write_text("\n".join(map(json.dumps, events)))
    result = offline(f"apply -f {file} --actor dan --dry-run --json", named)
    again, plain, own = (each["answer"] for each in objects(result))
    assert (again["duplicate"], plain["actor"], own["actor"]) == (True, "dan", "own")
    assert "left off 1 event with an id" in result.stderr


def test_place_reaches_the_budget_and_the_rollout():
    update = "place api --replicas 3 --cpu 1 --dry-run --json"
    for flags, updated in (("--max-unavailable 67%", 2), ("--max-unavailable 2 --canary 1", 1)):
        [preview] = objects(offline(f"{update} {flags}", *SERVING))
        assert preview["rollout"]["updated"] == updated
    rest = "--max-surge 1 --rollout-deadline 60 --auto-revert --alert warn --replace-lost"
    assert objects(offline(f"{update} {rest}"))[0]["on_node_loss"] == "replace"
    assert "on_node_loss" not in objects(offline(f"{update} {rest} --no-fence"))[0]
    assert "max_unavailable" in offline(f"{update} --max-unavailable some", status=2).stderr


def test_scale_and_move_change_one_thing():
    assert len(objects(offline("scale web 1 --dry-run --json"))[0]["placements"]) == 1
    assert "web 0 a-1 a-2" in rows(offline("move web 0 --to a-2 --dry-run"))
    assert rows(offline("move web 9 --dry-run", status=1))[0].startswith("rejected move web/9")


@pytest.mark.parametrize("verb", ["cordon", "uncordon", "drain"])
def test_nodes_are_picked_by_name_zone_label_and_pattern(verb):
    for flags, nodes in {
        "--zone a": ["a-1", "a-2"],
        "--zone a --label disk=ssd": ["a-1"],
        "--pattern *-1 --label disk=ssd": ["a-1", "b-1"],
        "a-2 --zone eu/b": ["a-2", "b-1"],
    }.items():
        result = offline(f"{verb} {flags} --dry-run --json", order("release", workload="web"))
        assert objects(result)[0]["nodes"] == nodes
    assert "say which nodes" in offline(f"{verb} --dry-run", status=2).stderr
    assert "no node 'a-3'" in offline(f"{verb} a-1 a-3 --dry-run", status=2).stderr
    assert "choose from" in offline(f"{verb} --zone x --dry-run", status=2).stderr
    offline(f"{verb} --label disk=tape --dry-run", status=1)


def test_a_plan_names_the_budget_and_the_replicas_that_use_it_up():
    budget = {"type": "budget.put", "name": "etcd", "selector": {"app": "e"}, "max_unavailable": 1}
    members = [place(f"e{n}", prefer=NODES[n], labels={"app": "e"}) for n in range(2)]
    sick = report(1, "unhealthy", "e1", message="no leader") | {"replica": 0}
    events = [budget, *members, report(0, workload="e0"), sick]
    shown = rows(offline("drain a-1 --dry-run", *events))
    assert shown[-2:] == [
        "the budget etcd allows 1 to be unavailable, and 1 is",
        "e1/0 on a-2 is unhealthy: no leader",
    ]
    forced = rows(offline("drain a-1 --force --dry-run", *events))
    assert any(row.startswith("e0 0 a-1") for row in forced)


def test_a_drain_in_place_stops_what_cannot_move():
    events = [place("api", replicas=2, pin=NODES[:2], movable=False, max_unavailable=1)]
    events += [report(0), report(1), SPARE]
    offline("drain --zone a --dry-run", *events, status=1)
    assert "api 0 a-1 (stopped)" in rows(offline("drain --zone a --in-place --dry-run", *events))
    events.append({"type": "node.drain", "node": "a-1", "in_place": True, "actor": "ann"})
    assert "api stopped 2/2 1 1 - - a-1, a-2" in rows(offline("workloads", *events))
    nodes = rows(offline("nodes", *events))
    assert nodes[1].startswith("a-1 draining eu/a 1 (1 stopped)")
    assert nodes[-1] == "a-1: drained in place by ann"


def test_a_flapping_node_is_marked():
    beats = [{"type": "node.heartbeat", "node": "a-2", "ready": up} for up in (False, True) * 3]
    assert rows(offline("nodes", *beats))[2].startswith("a-2 flapping")
    assert "Nodes 3: 3 online, 1 flapping" in rows(offline("status", *beats))


def test_a_suggested_command_is_safe_to_paste():
    name = "-x; $(y)"
    events = [each | {"workload": name} for each in [*CANARY, report(0)]]
    stdin = "\n".join(map(json.dumps, [SPARE | {"node": n} for n in NODES] + events))
    result = placerd("rollout status --from - --", name, stdin=stdin, status=4)
    suggested = result.stdout.splitlines()[-1].partition("placerd ")[2]
    assert shlex.split(suggested) == ["revert", "--", name]
