import json

import pytest

from tests.offline.commands.support import objects, offline, place, placerd, rows


@pytest.mark.parametrize("command", ["place new --dry-run", "simulate --count 1"])
@pytest.mark.parametrize("flag", ["--memory 512", "--need Memory=512", "--disk 512"])
def test_a_flag_with_a_size_in_bytes_is_warned_of(command, flag):
    assert "512 is in bytes; did you mean '512Mi'" in offline(f"{command} {flag}").stderr


@pytest.mark.parametrize("size", ["512B", "1Ki", 1 << 20, 0])
def test_a_size_with_a_unit_or_a_likely_one_is_not(size):
    assert offline("workloads", place("new", needs={"memory": size, "cpu": 1})).stderr == ""


def test_a_replay_warns_of_a_screenful_of_sizes(tmp_path):
    beat = json.dumps({"type": "node.heartbeat", "node": "a", "disk_free": 0.5})
    (path := tmp_path / "beats").write_text(f"{beat}\n" * 25)
    warnings = placerd("replay", path).stderr.splitlines()
    assert "disk_free: 0.5 is in bytes" in warnings[0]
    assert warnings[20:] == ["and 5 more sizes like these"]


@pytest.mark.parametrize(
    ("command", "status"), [("replay", 1), ("nodes --from", 2), ("rules check", 2)]
)
@pytest.mark.parametrize("indent", ["", "\n"])
@pytest.mark.parametrize("value", ["a", "\\u003a"])
def test_a_repeated_key_is_a_mistake_at_any_depth(command, status, indent, value, tmp_path):
    fields = f'"type": "workload.place", "workload": "w", "labels": {{"k": "b", "k": "{value}"}}'
    (path := tmp_path / "events").write_text(f"{{{indent}{fields}}}")
    result = placerd(command, path, status=status)
    assert "the key 'k' is given twice" in result.output


def test_a_count_with_a_point_is_a_count_in_a_flag_and_in_yaml():
    [decision] = objects(offline("place new --replicas 2.0 --dry-run --json"))
    assert len(decision["placements"]) == 2
    assert rows(offline("workloads", place("new", replicas=3.0)))[1].startswith("new placed 3/3")


def test_a_count_that_may_be_a_thousand_is_refused():
    typed = "{type: workload.place, workload: w, replicas: 1.000}"
    assert "not '1.000'" in placerd("workloads --from -", stdin=typed, status=2).stderr
