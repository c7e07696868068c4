import pytest

from tests import CHECKOUT
from tests.offline.commands.support import FLEET, objects, offline, place, placerd, rows

BACKUP = CHECKOUT / "tests/offline/recovery/format-1.backup"


def test_tables_are_aligned_and_in_human_units():
    assert offline("nodes", {"type": "node.cordon", "node": "a-2"}).stdout.splitlines() == [
        "NODE  STATE     ZONE  REPLICAS    CPU    MEMORY",
        "a-1   online    eu/a         1  0.5/8  1Gi/32Gi",
        "a-2   cordoned  eu/a         0    0/8     0/8Gi",
        "b-1   online    eu/b         1  0.5/8  1Gi/32Gi",
    ]
    assert "web placed 2/2 0 1 0.5 1Gi a-1, b-1" in rows(offline("workloads"))
    assert "zone eu/a 2 2 1 16 40Gi" in rows(offline("domains"))
    assert "memory 2Gi/72Gi in use (3%)" in rows(offline("status"))


def test_status_counts_one_replica_in_the_singular():
    assert "Workloads 1: 2 replicas" in rows(offline("status"))
    assert "Workloads 1: 1 replica" in rows(offline("status", place("web")))


def test_a_dry_run_does_not_say_that_it_sent_a_heartbeat(tmp_path):
    (file := tmp_path / "new.yaml").write_text("{type: node.heartbeat, node: c-1}")
    assert rows(offline(f"apply -f {file} --dry-run"))[0] == "1 event: 1 valid."


def test_a_label_and_a_pattern_narrow_each_other():
    [answer] = objects(offline("nodes --label disk=ssd --pattern a-* --json"))
    assert [each["node"] for each in answer["nodes"]] == ["a-1"]
    assert "KEY=VALUE" in offline("nodes --label disk=ssd,zone=a", status=2).stderr


def test_risks_and_watch_tell_of_a_risk():
    crowded = place("cache", replicas=2, pin=["a-1", "a-2"])
    assert "replicas_one_zone" in offline("risks", crowded).stdout
    assert rows(offline("risks", crowded))[-1] == "Firing 1: 1 warn"
    news = objects(offline("watch --workload cache --json", crowded))
    assert [each["type"] for each in news] == ["decision", "risk"]
    assert [row.split()[2] for row in rows(offline("watch --node b-1", crowded))] == ["web:"]


def test_a_rejection_is_a_funnel_with_a_nearest_miss_and_hints():
    shown = rows(offline("explain db", place("db", dry_run=True)))
    funnel = [row.rstrip("# ") for row in shown[shown.index("CHECK REFUSED LEFT") + 1 :]]
    assert funnel[:3] == ["all nodes 3", "selector -1 2", "memory -2 0"]
    assert "a-1 memory: needs 48Gi, has 31Gi free" in shown
    assert "hint ask for at most 31Gi memory" in shown
    assert "chosen 1 a-1" in rows(offline("explain web"))
    assert "'wbe' is not placed" in offline("explain wbe", status=2).stderr


BIG = {"needs": {"memory": "20Gi"}, "replicas": 3}


@pytest.mark.parametrize(
    ("asked", "event", "judged", "replicas", "failed", "why"),
    [
        ("db a-2", None, "given", [], ["selector", "memory"], "cannot take"),
        ("web a-1", None, "placed", [0], [], "holds 1 replica"),
        # Its zone is full, but only of the replica that it would replace.
        ("web a-2", None, "placed", [], [], "ranks below a-1, which keeps more headroom"),
        ("web a-2", {"type": "node.cordon", "node": "a-2"}, "placed", [], ["cordoned"], "not take"),
        ("web a-1", place("web", needs={"cpu": 9}), "given", [], ["cpu"], "cannot take"),
        ("x a-1", place("x", **BIG), "given", [0], ["memory"], "cannot take another"),
        ("x a-1", place("x", **BIG, wait_s=9), "waiting", [0], ["memory"], "would take 1"),
        ("x a-1", place("x", **BIG, min_replicas=1), "placed", [0], ["memory"], "holds 1"),
        ("x a-1", place("x", pin="a-2"), "placed", [], [], "pinned to a-2"),
        ("x a-1", place("x", target="a-2", needs={"memory": "9Gi"}), "given", [], ["nodes"], ""),
        ("x a-1", place("x", profile="none"), "given", [], ["unknown_profile"], "no node"),
        ("x a-1", place("x", replicas="all", pattern="z*"), "given", [], ["pattern"], "cannot"),
    ],
)
def test_why_not_one_node(asked, event, judged, replicas, failed, why):
    command = "explain {} --node {} --json".format(*asked.split())
    [answer] = objects(offline(command, *filter(None, [event])))
    assert (answer["judged"], answer["replicas"]) == (judged, replicas)
    assert [each["check"] for each in answer["failed"]] == failed
    assert why in answer["why"]


def test_a_change_on_a_file_must_be_a_dry_run():
    assert "--dry-run" in offline("cordon a-1", status=2).stderr
    assert "placed api (dry run)" in rows(offline("place api --cpu 2 --dry-run"))
    assert "hint" in offline("place api --cpu 20 --dry-run", status=1).stdout
    assert "did you mean '4Mi'" in offline("place api --memory 4m --dry-run", status=2).stderr
    assert "no node 'x'" in offline("drain x --dry-run", status=1).stdout


def test_a_drains_plan_names_what_moves_and_what_cannot():
    fixed = place("fixed", pin="a-1", movable=False)
    shown = rows(offline("drain a-1 --dry-run", fixed, status=1))
    assert {"web 0 a-1 a-2", "fixed/0 it is not movable"} <= set(shown)


def test_simulate_counts_what_fits():
    assert rows(offline("simulate --memory 10Gi"))[0] == "6 more would fit."
    assert rows(offline("simulate --memory 10Gi --count 7", status=1))[0] == "6 of 7 would fit."


def test_fail_refuses_a_name_that_would_lose_nothing():
    assert "1 could move, 0 would be stranded" in offline("fail --node a-1").stdout
    assert "1 would be stranded" in offline("fail --zone b", status=1).stdout
    assert "choose from eu/a, eu/b" in offline("fail --zone c", status=2).stderr
    assert "no node 'c'" in offline("fail --node c", status=2).stderr
    twin = {"type": "node.heartbeat", "node": "u", "labels": {"region": "us", "zone": "a"}}
    assert "several zones" in offline("fail --zone a", twin, status=2).stderr


def test_a_backup_can_be_read_and_built_on():
    [before] = objects(placerd("status --json --from", BACKUP))
    beat = '{"type": "node.heartbeat", "node": "one-more"}'
    [after] = objects(placerd("status --json --from", BACKUP, "--from", "-", stdin=beat))
    assert 1 < after["nodes"]["total"] == before["nodes"]["total"] + 1


def test_a_dry_run_of_apply_on_a_file_adds_up(tmp_path):
    (path := tmp_path / "fleet.yaml").write_text(FLEET)
    shown = rows(placerd("apply --dry-run --from - -f", path, stdin="", status=1))
    assert shown[0] == "placed workload.place web: on a-1, b-1"
    assert shown[1].endswith(f"({path}:7)")


def test_rules_check_reports_every_conflict_with_its_lines():
    rule = "- {{type: rule.put, name: {}, kind: {}, workloads: {}}}\n".format
    sound = rule("near", "together", [100, 101])
    assert "1 rule, no conflicts." in placerd("rules check -", stdin=sound).stdout
    broken = sound + rule("far", "apart", [100, 101]) + rule("lone", "apart", [5])
    shown = rows(placerd("rules check -", stdin=broken, status=1))
    assert {"near -:1", "far -:2", "lone -:3", "3 rules, 2 conflicts."} <= set(shown)
    assert "no rule.put" in placerd("rules check -", stdin=FLEET, status=2).stderr


@pytest.mark.parametrize("command", ["nodes --wide", "nodes --json", "dead-letters --show-data"])
def test_users_text_stays_text(command):
    labels = {"zone": "[red]\x1b]0;x\x07\x9b2J\u202e\n"}
    bad = [{"type": "node.cordon", **labels}] if "dead-letters" in command else []
    shown = offline(command, {"type": "node.heartbeat", "node": "n", "labels": labels}, *bad).stdout
    assert "[red]\\" in shown
    assert shown.replace("\n", "").isprintable()


def test_status_says_when_moves_are_paused():
    pause = {"type": "policy.set", "policy": {"pause_moves": True}}
    assert "paused" not in offline("status").stdout
    assert "Moves paused:" in " ".join(rows(offline("status", pause)))
    assert objects(offline("status --json", pause))[0]["pause_moves"] is True


def test_a_replica_that_failed_in_place_is_shown_as_failed():
    report = {"type": "replica.status", "node": "a-1", "workload": "vm", "replica": 0}
    events = (place("vm", pin="a-1"), report | {"state": "failed"})
    assert "vm failed 0/1 0 1 - - a-1" in rows(offline("workloads", *events))
    assert "Workloads 2: 3 replicas, 1 failed" in rows(offline("status", *events))
    assert "failed replica 0 on a-1" in rows(offline("explain vm", *events))
    assert "vm: failed replica 0 on a-1 (retry)" in offline("watch", *events).stdout


def test_a_rebalance_levels_only_if_asked():
    crowded = (place("api", replicas=4, nodes=["a-1", "a-2"]), place("api", replicas=4))
    for flag, moves in (("", 1), ("--level", 2)):
        [ack] = objects(offline(f"rebalance api --dry-run --json {flag}", *crowded))
        assert len(ack["moves"]) == moves


def test_a_file_may_ask_for_all_pools(tmp_path):
    pool = {"type": "pool.put", "name": "ssd", "nodes": ["a-1"], "only_for": {"app": "db"}}
    file = tmp_path / "agent.yaml"
    file.write_text("{type: workload.place, workload: agent, replicas: all, all_pools: true}")
    [result] = objects(offline(f"apply -f {file} --dry-run --json", pool))
    assert len(result["answer"]["placements"]) == 3


def test_a_replica_on_an_offline_node_is_not_counted_as_running():
    events = (place("vm", pin="a-1"), {"type": "node.heartbeat", "node": "a-1", "ready": False})
    listed = rows(offline("workloads", *events))
    assert {"vm offline 0/1 0 1 - - a-1", "web offline 1/2 0 1 0.5 1Gi a-1, b-1"} <= set(listed)
    assert "Workloads 2: 3 replicas, 2 offline" in rows(offline("status", *events))


def test_a_rehearsal_says_what_would_not_move_by_itself():
    events = (place("logs", replicas="all"), place("vm", prefer="a-2"))
    said = rows(offline("fail --node a-2", *events))
    assert "1 would move only in a drain, as their on_node_loss is keep." in said
    assert '1 replica of "all" workloads would be lost with the nodes.' in said
