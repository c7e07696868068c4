"""Files as the truth, and history, on a running cell."""

import json

import pytest
from confluent_kafka import TopicPartition

from placerd.local.server import HOST, free_port
from tests.offline.commands.support import objects, place, placerd, rows

SECRET = "hunter2"
WEB = {
    "replicas": 2,
    "profile": "roomy",
    "affinity": [{"kind": "workload", "required": True, "match": [{"key": "db", "op": "Exists"}]}],
    "data": {"image": "v1", "password": SECRET},
}
SHOP = {
    "name": "shop-ci",
    "role": "write",
    "token": "the-token-of-the-shop",
    "owner": "shop",
    "labels": {"team": "shop"},
}
SETTINGS = """\
- {type: profile.put, name: roomy, weighers: [{name: headroom}]}
- {type: pool.put, name: all, pattern: "*", labels: {tier: gold}}
- {type: policy.set, policy: {strategy: pack}}
"""


@pytest.fixture
def daemon(cell, monkeypatch, tmp_path):
    (tokens := tmp_path / "tokens.json").write_text(json.dumps([SHOP]))
    cell.create_topics(partitions=3)
    cell.start_with_two_zones(token="t", tokens_file=tokens)
    [leader] = cell.daemons
    where = {"KAFKA": cell.servers.kafka, "HTTP": leader.address, "CELL": cell.name, "TOKEN": "t"}
    for name, value in where.items():
        monkeypatch.setenv(f"PLACERD_{name}", value)
    return leader


def test_a_folder_is_synced_drifts_changes_and_is_pruned(cell, daemon, tmp_path):
    folder = tmp_path / "files"
    (folder / "z").mkdir(parents=True)

    def write(name, *events):
        (folder / name).write_text(json.dumps(events))

    def outcomes(*flags, status=0):
        done = objects(placerd("sync --json", folder, *flags, status=status))
        assert SECRET not in str(done)
        return [(each["object"], each["outcome"]) for each in done if "outcome" in each]

    def held(name):
        found = daemon.ask("query.workloads", workload=name, brief=True)["workloads"]
        return found and (found[0]["replicas"], found[0]["revision"])

    write("a.json", place("web", **WEB))
    write("b.json", place("db", labels={"db": "yes"}, selector={"tier": "gold"}))
    (folder / "z/settings.YML").write_text(SETTINGS)
    placerd("diff", folder, status=1)
    assert not held("db")
    made = ["policy", "profile/roomy", "pool/all", "workload/db", "workload/web"]
    assert [key for key, _ in outcomes()] == made

    placerd("scale web 3")
    before = cell.records_sent()
    assert before > len(made)
    assert (outcomes(), cell.records_sent(), held("web")) == ([], before, (3, 1))
    assert "replicas 3 -> 2" in rows(placerd("diff", folder, status=1))
    assert (outcomes("--force"), held("web")) == ([("workload/web", "changed")], (2, 1))
    placerd("diff", folder)

    write("a.json", place("web", **WEB | {"data": {"image": "v2", "password": SECRET}}))
    assert "=> restarts 2 replicas at once" in rows(placerd("diff", folder, status=1))
    assert outcomes("--set-name", "other", status=1)[-1] == ("workload/web", "refused")
    outcomes()
    placerd("revert web")
    assert (outcomes(), held("web")) == ([], (2, 1))

    placerd("place by-hand")
    placerd("export --out", tmp_path / "out")
    listing = daemon.ask("query.workloads")["workloads"]
    placerd("diff", tmp_path / "out")
    assert "6 objects: 5 left, 1 marked." in rows(placerd("sync --set-name x", tmp_path / "out"))
    assert daemon.ask("query.workloads")["workloads"] == listing

    (folder / "z/settings.YML").unlink()
    assert "asks for profile/roomy" in placerd("sync --prune", folder, status=2).stderr
    write("a.json", place("renamed", needs={"cpu": 999}))
    assert outcomes("--prune", status=1) == [("workload/renamed", "rejected")]
    assert held("web")
    write("a.json", place("renamed"))
    assert [key for key, _ in outcomes("--prune")] == [
        *("workload/renamed", "workload/web", "pool/all", "profile/roomy", "policy")
    ]
    (folder / "a.json").unlink()
    placerd("scale renamed 1 --owner ops --take-over")
    assert outcomes("--prune", status=1) == [("workload/renamed", "rejected")]
    assert (held("web"), held("by-hand"), held("renamed")) == ([], (1, 1), (1, 1))


def test_a_write_token_needs_no_kafka_and_nobody_sends_back_what_was_withheld(
    daemon, tmp_path, monkeypatch
):
    theirs, ours = tmp_path / "theirs.json", tmp_path / "ours.json"
    theirs.write_text(json.dumps(place("db", owner="data", data=SECRET, prefer="a")))
    placerd("sync", theirs)

    monkeypatch.delenv("PLACERD_TOKEN")
    assert "digest" not in daemon.ask("query.marks")["marks"][0]
    for command in ("export",), ("diff", theirs), ("sync", theirs), ("sync --force", theirs):
        assert "withholds the data of workload/db" in placerd(*command, status=2).stderr
    assert rows(placerd("workloads --node a"))[1].startswith("db data placed")
    placerd("workloads --node a --json", status=2)
    assert "db 0 a b" in rows(placerd("drain a --dry-run"))

    monkeypatch.setenv("PLACERD_TOKEN", SHOP["token"])
    monkeypatch.setenv("PLACERD_KAFKA", f"{HOST}:{free_port()}")
    ours.write_text(json.dumps([place("web", data=1, labels={"team": "x"}), place("old")]))
    assert rows(placerd("sync --prune", ours))[-1] == "2 objects: 2 created."
    placerd("diff", ours)
    placerd("scale web 2")
    assert "[by shop-ci]" in placerd("history web").stdout
    ours.write_text(json.dumps(place("web", data=2)))
    assert "=> restarts 1 replica at once" in rows(placerd("diff", ours, status=1))
    assert rows(placerd("sync --prune", ours))[-1] == "2 objects: 1 changed, 1 pruned."
    assert objects(placerd("export --json")) == [
        place("web", owner="shop", labels={"team": "shop"}, data=2)
    ]
    placerd("sync", theirs, status=2)
    ours.write_text(json.dumps(place("once", id="1", data=1)))
    for _ in range(2):
        placerd("apply -f", ours)
    placerd("place once")
    assert "now differs in data" in placerd("apply -f", ours, status=1).stderr


def test_history_is_read_in_order_and_says_what_kafka_has_dropped(cell, daemon):
    names = [f"w{number}" for number in range(6)]
    events = [place(name, prefer="a", data=SECRET) for name in names]
    placerd("apply -f -", stdin=json.dumps(events))
    placerd("move w0 0 --to b --actor ann --reason noise")
    placerd("place w1 --cpu 999", status=1)
    placerd("release w2")
    assert "moves replica 0 from a to b" in rows(placerd("history w0"))[1]
    assert rows(placerd("history w0"))[1].endswith("[by ann: noise]")

    def found(flags):
        result = placerd(f"history --json {flags}")
        assert SECRET not in result.stdout
        return [each["workload"] for each in objects(result)], result.stderr

    assert found("--since 1h") == ([*names, "w0", "w2"], "")
    assert found("--node b") == (["w0"], "")
    assert found("--since 2999-01-01") == ([], "")
    cuts = [TopicPartition(cell.topic("decisions"), number, -1) for number in range(3)]
    for deletion in cell.admin.delete_records(cuts).values():
        deletion.result()
    assert "Kafka no longer holds" in found("--since 1h")[1]
    assert len(objects(placerd("history w0 --json"))[0]["changes"]) == 2


def test_a_write_token_cannot_leave_its_quota_and_a_sync_prunes_one(daemon, tmp_path, monkeypatch):
    file = tmp_path / "quotas.json"
    shop = {"type": "quota.put", "name": "shop", "selector": SHOP["labels"], "limit": {"cpu": 2}}
    file.write_text(json.dumps([shop, shop | {"name": "old"}]))
    placerd("sync", file)
    file.write_text(json.dumps(shop))
    assert rows(placerd("sync --prune", file))[-1] == "2 objects: 1 pruned, 1 unchanged."
    placerd("quota put other --selector team=other --limit cpu=9")

    monkeypatch.setenv("PLACERD_TOKEN", SHOP["token"])
    placerd("place first --cpu 2")
    for dodge in "", "--label team=other":
        assert "quota shop" in rows(placerd(f"place second --cpu 1 {dodge}", status=1))
    placerd("quota delete shop", status=2)
    [answer] = objects(placerd("usage --json"))
    assert {each["name"]: each["used"]["cpu"] for each in answer["quotas"]} == {
        "other": 0,
        "shop": 2,
    }

    monkeypatch.setenv("PLACERD_TOKEN", "t")
    placerd("quota delete shop")
    file.write_text(json.dumps(place("job", id="once", run_s=600)))
    placerd("apply -f", file)
    placerd("release job")
    assert "sent before" in placerd("apply -f", file).stdout
