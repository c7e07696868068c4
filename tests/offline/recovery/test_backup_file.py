"""format-1.backup was written by the first release. Never write it again: add the next format's."""

import gzip
import json
import os
from pathlib import Path

import pytest

from placerd.core.exchange import STATE_FORMAT
from placerd.core.records.tables import TABLES
from placerd.recovery import RecoveryError, is_backup, load_backup
from placerd.recovery.backup_file import Ending, Header, reading, writing
from tests.properties.lifecycle.drivers import ask, handle
from tests.support import place

RELEASED = Path(__file__).with_name("format-1.backup")
WHOLE = RELEASED.read_bytes()
FIRST_LINE = b"placerd backup 1\n"


def refusal(tmp_path, content):
    (path := tmp_path / "bad.backup").write_bytes(content)
    with pytest.raises(RecoveryError) as raised:
        load_backup(path)
    return str(raised.value)


def test_the_first_format_opens_whole():
    with reading(RELEASED) as backup:
        tables = {table for records in backup.records() for table in records}
    later = {"replicas", "budgets", "retired", "history", "marks", "quotas", "demand", "plan"}
    assert set(TABLES) - tables == later
    assert backup.header[:2] == ("main", 1)
    assert backup.ending.positions["requests"][0][0] == 2
    assert [each.key for each in backup.ending.outbox] == [b"drain", b"web"]

    cell = load_backup(RELEASED)
    state = cell.state
    assert state.policy.cpu_overcommit_percent == 150
    assert (*state.pools.by_name, *state.rules.stored, *state.profiles) == ("ssd", "apart", "roomy")
    nodes = {each["node"]: each for each in ask(cell, "nodes")["nodes"]}
    assert {name: (node["online"], node["cordoned"]) for name, node in nodes.items()} == {
        "n1": (True, True),
        "n2": (True, False),
        "n3": (False, False),
    }
    assert nodes["n2"]["labels"] == {"zone": "b", "disk": "ssd"}
    assert state.fleet.by_name["n1"].reading.metrics == {"load1": 0.5}
    [web] = ask(cell, "workloads")["workloads"]
    assert (web["labels"], web["data"]) == ({"team": "shop"}, {"image": "web:1"})
    assert web["placements"] == [
        {"replica": 0, "node": "n2", "zone": "b", "from": "n1", "revision": 1, "state": "starting"}
    ]
    assert state.waits["big"].request.priority == 3
    assert "node_offline/n3" in [each["key"] for each in ask(cell, "risks")["risks"]]

    cell.lead(state.now_ms)
    handle(cell, place("big", cpu=99, wait_s=600, priority=3))
    [again] = [json.loads(each.value) for each in cell.batch().outputs]
    assert (again["outcome"], again["duplicate"], again["seq"]) == ("waiting", True, cell.seq)


def test_a_file_cut_anywhere_is_refused(tmp_path):
    for size in range(len(FIRST_LINE), len(WHOLE), 3):
        assert any(cause in refusal(tmp_path, WHOLE[:size]) for cause in ("cut short", "damaged"))


def test_a_changed_byte_is_refused(tmp_path):
    for at in range(len(FIRST_LINE) + 10, len(WHOLE), 7):  # gzip's own header has unused fields
        assert "bad.backup is " in refusal(
            tmp_path, WHOLE[:at] + bytes([WHOLE[at] ^ 1]) + WHOLE[at + 1 :]
        )


def test_a_sound_stream_without_its_end_is_refused(tmp_path):
    frames = gzip.decompress(WHOLE.removeprefix(FIRST_LINE))
    assert "a part is missing" in refusal(tmp_path, FIRST_LINE + gzip.compress(frames[:-5]))


def test_newer_formats_are_refused(tmp_path):
    assert "backup format 2" in refusal(tmp_path, b"placerd backup 2\nanything")
    with writing(path := tmp_path / "new", Header("main", STATE_FORMAT + 1, 0)) as backup:
        backup.end(Ending({}, []))
    assert f"state format {STATE_FORMAT + 1}" in refusal(tmp_path, path.read_bytes())


def test_other_files_are_told_from_backups_and_never_replaced(tmp_path):
    (events := tmp_path / "events.jsonl").write_text("{}\n")
    os.mkfifo(pipe := tmp_path / "pipe")
    assert is_backup(RELEASED)
    assert not any(map(is_backup, (events, pipe, tmp_path, tmp_path / "absent")))
    assert "not a placerd backup" in refusal(tmp_path, b"{}\n")
    with pytest.raises(RecoveryError, match="not replaced"), writing(events, Header("main", 1, 0)):
        pass


def test_a_failed_backup_leaves_the_older_one_and_nothing_else(tmp_path):
    (path := tmp_path / "main.backup").write_bytes(WHOLE)
    with pytest.raises(ConnectionError), writing(path, Header("main", 1, 0)):
        raise ConnectionError
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], WHOLE)
