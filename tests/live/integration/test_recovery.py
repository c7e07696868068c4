"""Backup, restore and recover, as an operator runs them."""

import json
import os
import re
import shlex
import subprocess

import pytest
from confluent_kafka import TopicPartition

from placerd.core.exchange import STATE_FORMAT, Batch, Output
from placerd.local import RedisServer
from placerd.recovery import RecoveryError
from placerd.recovery.backup_file import reading
from placerd.recovery.backups import back_up, put_back
from placerd.recovery.recover import carry_out, make_plan
from placerd.service import Settings
from placerd.store import Head, HeadMoved, Store, connect
from placerd.store.replacement import Replacement
from placerd_consumers import Connection
from tests import CHECKOUT
from tests.support import heartbeat, place, wait_until
from tests.support.command import PLACERD
from tests.support.losses import dump, keys_of, lose_both_copies

MANUAL = CHECKOUT / "docs" / "recovery.md"
RELEASED = CHECKOUT / "tests/offline/recovery/format-1.backup"


@pytest.fixture
def placerd(cell, tmp_path):
    """Runs a command line in the environment of the cell's daemons."""
    settings = {"KAFKA": cell.servers.kafka, "REDIS": cell.servers.redis, "CELL": cell.name}
    environment = os.environ | {f"PLACERD_{name}": value for name, value in settings.items()}

    def run(line, typed="", status=0):
        command = [*PLACERD, *shlex.split(line)[1:]]
        done = subprocess.run(
            command, input=typed, env=environment, cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr

    return run


def picture(daemon):
    workloads = daemon.ask("query.workloads")
    risks = [(each["key"], each["since"]) for each in daemon.ask("query.risks")["risks"]]
    waiting = [each["workload"] for each in workloads["waiting"]]
    return workloads["workloads"], waiting, daemon.ask("query.nodes")["nodes"], risks


def test_the_manuals_steps_bring_an_emptied_cell_back(cell, placerd):
    backup, restore, recover = re.findall(r"```sh\n *(.*)\n", MANUAL.read_text())
    daemon = cell.start_leader(partitions=2)
    patient = {"type": "policy.set", "id": "patient", "policy": {"heartbeat_timeout_s": 0}}
    cell.decide(patient, "control")
    cell.register(daemon, heartbeat("n1", cpu=2))
    cell.decide(place("before"))
    placerd(backup)

    cell.register(daemon, heartbeat("n2", cpu=1), heartbeat("down") | {"ready": False})
    cell.decide(place("after", replicas=2, labels={"team": "shop"}))
    assert cell.decide(place("waits", wait_s=600))["outcome"] == "waiting"
    cell.decide({"type": "node.cordon", "id": "cordon", "node": "n2"}, "control")
    cell.decide(place("invalid", colour="red"))
    cell.wait_for_outputs("risks", 1)
    cell.wait_for_outputs("dead-letters", 1)
    truth = picture(daemon)
    assert "Kafka holds an exact copy" in placerd(restore, status=1)
    assert "Nothing to do" in placerd(recover)

    lose_both_copies(cell)
    daemon.wait_for_problem("lost_state", saying="placerd recover")
    cell.send("requests", place("meanwhile"))
    placerd(restore)
    restored = dump(cell)
    plan = placerd(recover, typed="n\n", status=1)
    assert "workloads: 1 added" in plan
    assert "1 request to decide" in plan
    assert dump(cell) == restored
    assert "Redis already holds" in placerd(restore, status=1)
    named = re.findall(r'^    "(\w+)" ?(.*)', placerd(recover, typed="y\n"), re.MULTILINE)
    assert [name for name, _ in named] == ["cordon", "waits", "pause_moves"]

    daemon.wait_for_role("leader")
    assert cell.answer("meanwhile")["outcome"] == "rejected"
    cell.decide(json.loads(named[0][1]) | {"id": "cordon-again"}, "control")
    cell.decide(json.loads(named[1][1]) | {"id": "waits-again"})
    cell.decide({"type": "policy.set", "id": "go", "policy": {"pause_moves": False}}, "control")
    assert picture(daemon) == truth
    cell.send("requests", place("after", replicas=2, labels={"team": "shop"}))
    cell.decide({"type": "workload.release", "id": "release", "workload": "before"})
    said = [
        (e["request"], e["outcome"], "duplicate" in e)
        for e in cell.wait_for_outputs("decisions", 13)
    ]
    assert sorted(said[10:]) == [
        ("after", "placed", True),
        ("release", "released", False),
        ("waits-again", "placed", False),
    ]
    seqs = [
        e["seq"] for topic in ("decisions", "risks", "dead-letters") for e in cell.outputs(topic)
    ]
    assert len(seqs) == len(set(seqs))


async def test_with_no_backup_and_expired_requests_the_loss_is_named(cell):
    settings = Settings(kafka=cell.servers.kafka, redis=cell.servers.redis, cell=cell.name)
    daemon = cell.start_leader()
    cell.register(daemon, heartbeat("only", cpu=2))
    cell.decide(place("expired", replicas=2))
    before = TopicPartition(cell.topic("requests"), 0, 1)
    cell.admin.delete_records([before])[before].result()
    lose_both_copies(cell)
    daemon.wait_for_problem("lost_state")

    async with connect(settings.redis, 60) as redis:
        stale = await make_plan(settings, redis)
        cell.send("decisions", b"not ours")
        with pytest.raises(RecoveryError, match="more was published"):
            await carry_out(settings, redis, stale)
        assert not keys_of(cell)
        plan = await make_plan(settings, redis)
        await carry_out(settings, redis, plan)
    assert '    "requests partition 0 offsets 0 to 0"' in plan.lines
    assert '    "expired"' in plan.lines

    daemon.wait_for_role("leader")
    cell.send("requests", place("expired", replicas=2), place("next"))
    wait_until(lambda: len(cell.messages("decisions")) == 4, "both answers")
    again, answer = (json.loads(each.value()) for each in cell.messages("decisions")[2:])
    assert (again["duplicate"], len(again["placements"])) == (True, 2)
    assert answer["outcome"] == "rejected"


async def test_a_backup_under_load_is_the_cell_at_one_commit(cell, tmp_path, monkeypatch):
    """Each commit moves one record from a table that is scanned late to one scanned early."""
    async with connect(cell.servers.redis, 60) as redis:
        store, scan = Store(redis, cell.name), Store.scan
        ids = {str(number): b"x" for number in range(5000)}
        entries = [await store.commit(Head(), Batch({"ids": ids}, []), {})]

        async def scan_among_commits(self):
            async for records in scan(self):
                yield records
                moved = len(entries)
                changes = {"pools": {str(moved): b"x"}, "ids": {str(moved): None}}
                batch = Batch(changes, [Output("decisions", b"k", b"v", moved)])
                positions = {"requests": {0: (moved, 7)}}
                entries.append(await store.commit(entries[-1].head, batch, positions))

        with monkeypatch.context() as patched:
            patched.setattr(Store, "scan", scan_among_commits)
            await back_up(redis, cell.name, tmp_path / "busy")
        moved = len(entries) - 1
        assert moved > 1

        await put_back(
            redis, Connection(cell.servers.kafka), cell.name, tmp_path / "busy", replace=True
        )
        summary = await store.summary()
        [entry] = [e async for e in store.journal.after(summary.published, summary.head.number)]
    assert cell.redis.hlen(cell.keys.table("pools")) == moved
    assert cell.redis.hlen(cell.keys.table("ids")) == 5000 - moved
    assert summary.positions == {"requests": {0: (moved, 7)}}
    assert [each.seq for each in entry.outputs()] == list(range(1, moved + 1))
    assert {cell.redis.ttl(key) for key in keys_of(cell)} == {-1}


async def test_a_refused_or_overtaken_restore_leaves_the_cell_as_it_was(cell, tmp_path):
    async with connect(cell.servers.redis, 60) as redis:
        with pytest.raises(RecoveryError, match="holds nothing"):
            await back_up(redis, cell.name, tmp_path / "empty")
        with pytest.raises(RecoveryError, match="--cell main"):
            await put_back(
                redis, Connection(cell.servers.kafka), cell.name, RELEASED, replace=False
            )
        await Store(redis, cell.name).commit(Head(), Batch({"ids": {"a": b"x"}}, []), {})
        before = dump(cell)
        with reading(RELEASED) as backup, pytest.raises(HeadMoved):
            async with Replacement(redis, cell.name) as replacement:
                for records in backup.records():
                    await replacement.stage(records)
                await replacement.swap(Head(), *backup.ending)
    assert dump(cell) == before
    assert not list(tmp_path.iterdir())


async def test_a_damaged_cell_does_not_replace_a_backup(cell, tmp_path):
    async with connect(cell.servers.redis, 60) as redis:
        batch = Batch({"ids": {"a": b"x"}, "pools": {"p": b"x"}}, [])
        await Store(redis, cell.name).commit(Head(), batch, {})
        await back_up(redis, cell.name, tmp_path / "saved")
        good = (tmp_path / "saved").read_bytes()
        cell.redis.delete(cell.keys.table("pools"))
        with pytest.raises(RecoveryError, match="0 records of pools, where there were 1"):
            await back_up(redis, cell.name, tmp_path / "saved")
    assert (tmp_path / "saved").read_bytes() == good


def test_no_command_touches_state_from_a_newer_version(cell, placerd, tmp_path):
    cell.redis.hset(cell.keys.summary, "format", STATE_FORMAT + 1)
    before = dump(cell)
    for line in ("backup new", f"restore --replace '{RELEASED}'", "recover --yes"):
        assert "Upgrade placerd" in placerd(f"placerd {line}", status=1)
    assert dump(cell) == before
    assert not list(tmp_path.iterdir())


def test_a_daemon_warns_of_a_redis_that_evicts_or_does_not_persist(cell, tmp_path):
    config = {"maxmemory": "1gb", "maxmemory-policy": "allkeys-lru", "appendonly": "no"}
    with RedisServer(tmp_path / "redis", config=config) as redis:
        log = cell.start(redis=redis.url).log_file
        wait_until(lambda: "set appendonly to yes" in log.read_text(), "the warnings")
        assert "set maxmemory-policy to noeviction" in log.read_text()
