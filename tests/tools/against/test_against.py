"""The scripts are run by later revisions, so each commit's copies must work in its own tree."""

from tests.tools.against.outputs import first_difference
from tests.tools.against.sides import WORKING_TREE


def test_the_scripts_work_with_this_tree(tmp_path):
    assert WORKING_TREE.start("write_stories.py", tmp_path, 1).wait() == 0
    (tmp_path / "node").write_text('{"type": "node.heartbeat", "node": "n1"}')
    (tmp_path / "request").write_text('{"type": "workload.place", "id": "r", "workload": "w"}')
    with WORKING_TREE.probe() as probe:
        probe("transcribe", tmp_path / "0.jsonl", tmp_path / "transcript")
        probe("feed", "heartbeats", tmp_path / "node")
        _, placed = probe("feed", "requests", tmp_path / "request")
    lines = (tmp_path / "transcript").read_bytes().split(b"\n")
    assert {line.split()[0] for line in lines} == {b"step", b"output", b"record", b"answer"}
    assert placed == 1


def test_a_difference_is_shown_with_its_step():
    lines = [b"step 1", b"output a", b"step 2", b"record b"]
    assert first_difference(lines, lines) is None
    assert first_difference(lines, lines[:3]) == ("step 2", "- record b", "+ (nothing)")
