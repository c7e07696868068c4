import subprocess
import sys

import orjson

BEAT = b'{"type": "node.heartbeat", "node": "n\xc3\xa9", "time": "2026-01-05T11:00:00+01:00"}'
PLACE = b'{"type": "workload.place", "id": "r", "workload": "web"}'


def replay(*arguments, stdin=b""):
    command = [sys.executable, "-m", "placerd", "replay", *map(str, arguments)]
    run = subprocess.run(command, input=stdin, capture_output=True, check=False)
    return run.returncode, [orjson.loads(line) for line in run.stdout.splitlines()], run.stderr


def test_files_as_windows_saves_them_and_standard_input_are_one_stream(tmp_path):
    path = tmp_path / "fleet.jsonl"
    path.write_bytes(b"\xef\xbb\xbf# the fleet\r\n\r\n# a lone CR\r  " + BEAT + b" \r\n\t\r\n")
    status, (answer,), _ = replay(path, "-", stdin=PLACE)
    assert status == 0
    assert (answer["placements"][0]["node"], answer["time"]) == ("né", "2026-01-05T10:00:00.000Z")


def test_a_bad_line_is_named_and_the_rest_still_runs(tmp_path):
    path = tmp_path / "events.jsonl"
    path.write_bytes(b"\n".join([BEAT, b"", b'"' + b"x" * (3 << 20), b"{", PLACE]))
    status, (huge, cut, answer), errors = replay(path)
    assert (status, answer["outcome"]) == (1, "placed")
    assert (huge["source"], cut["source"]["line"]) == ({"file": str(path), "line": 3}, 4)
    assert "1 MiB" in huge["error"]
    assert b"dead-lettered: 2" in errors


def test_a_missing_file_is_a_usage_error(tmp_path):
    status, outputs, errors = replay(tmp_path / "absent")
    assert (status, outputs) == (2, [])
    assert b"Traceback" not in errors
