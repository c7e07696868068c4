import json
from io import BytesIO

import pytest

from placerd.files.events import event_lines
from tests.offline.commands.support import objects, placerd

A, B = ({"type": "node.heartbeat", "node": name} for name in "ab")
BEAT = "type: node.heartbeat\nnode: a\n"
BOMB = "- &a0 [x]\n" + "".join(f"- &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(40))


def read(text):
    return [(line, json.loads(event)) for line, event in event_lines(BytesIO(text.encode()))]


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (f"# two\n{json.dumps(A)}\n\n{json.dumps(B)}", [2, 4]),
        (f"// two\n{json.dumps(A)}\n// next\n{json.dumps(B)}", [2, 4]),
        ("// two\n" + json.dumps([A, B], indent=1), [3, 7]),
        (json.dumps([A, B]), [1, 1]),
        ("\n" + json.dumps([A, B], indent=1), [3, 7]),
        (f"{json.dumps(A, indent=1)}\n# next\n{json.dumps(B, indent=1)}\n", [1, 6]),
        (f"# two\n---\n{BEAT}---\n---\ntype: node.heartbeat\nnode: b\n", [3, 7]),
        ("  - &a {type: node.heartbeat, node: a}\n  - {<<: *a, node: b}", [1, 2]),
    ],
)
def test_each_form_gives_the_same_events_with_their_lines(text, lines, save):
    assert read(save(text)) == list(zip(lines, [A, B], strict=True))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([A, B]),
        json.dumps([A, B], indent=1),
        f"{json.dumps(A, indent=1)}\n{json.dumps(B)}",
    ],
)
def test_json_lines_that_were_laid_out_are_read_despite_their_name(text):
    events = event_lines(BytesIO(text.encode()), "events.jsonl")
    assert [json.loads(event) for _, event in events] == [A, B]


def test_a_cut_first_line_of_json_lines_costs_only_itself():
    events = event_lines(BytesIO(f'{{"type": "x",\n{json.dumps(B)}'.encode()), "events.jsonl")
    assert [event.decode() for _, event in events] == ['{"type": "x",', json.dumps(B)]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", [f"{json.dumps(A)}\r\n", json.dumps([A], indent=1), BEAT])
def test_utf_16_is_read_in_each_form(text, encoding):
    [(_, event)] = event_lines(BytesIO(f"\ufeff{text}".encode(encoding)))
    assert json.loads(event) == A


def test_broken_utf_16_is_one_mistake():
    lines = f"{json.dumps(A)}\r\n{json.dumps(B)}\r\n".encode("utf-16")
    [message] = placerd("nodes --from -", stdin=lines[:-1], status=2).stderr.splitlines()
    assert "not UTF-16" in message


@pytest.mark.parametrize(
    ("kind", "typed", "read_as"),
    [
        ("query.workloads", "name_contains: 2024, limit: 5", {"name_contains": "2024", "limit": 5}),
        (
            "query.workloads",
            "match: [{key: 1, values: [1.10]}]",
            {"match": [{"key": "1", "values": ["1.10"]}]},
        ),
        (
            "query.explain",
            "place: {pin: [7, ~], priority: 7}",
            {"place": {"pin": ["7", None], "priority": 7}},
        ),
        (
            "node.heartbeat",
            "running: [1], facts: {node: 1}",
            {"running": ["1"], "facts": {"node": 1}},
        ),
        (
            "workload.place",
            "needs: {name: 1}, selector: {a: }",
            {"needs": {"name": 1}, "selector": {"a": ""}},
        ),
        ("rule.put", "nodes: {1: 2}, workloads: [3]", {"nodes": {"1": 2}, "workloads": ["3"]}),
        ("rule.put", "nodes: [1], strict: true", {"nodes": ["1"], "strict": True}),
        ("pool.put", "only_for: {a: 1.0, b: [true]}", {"only_for": {"a": "1.0", "b": ["true"]}}),
        (
            "profile.put",
            "filters: [{name: 1, args: {name: 1}}]",
            {"filters": [{"name": "1", "args": {"name": 1}}]},
        ),
        ("unheard.of", "id: 1", {"id": "1"}),
    ],
)
def test_yaml_is_text_wherever_the_events_model_has_text(kind, typed, read_as):
    assert read(f"- {{type: {kind}, {typed}}}") == [(1, {"type": kind, **read_as})]


def test_yaml_names_and_labels_stay_as_typed():
    typed = ["no", "on", "1e3", "1.10", "010", "2026-01-05", "12:30", "True", ""]
    labels = "".join(f"  k{n}: {text}\n" for n, text in enumerate(typed))
    fields = "type: node.heartbeat\nnode: 0101\nready: False\nmetrics: {a: 1e3}"
    [(_, event)] = read(f"{fields}\nlabels:\n{labels}")
    assert list(event.pop("labels").values()) == typed
    assert event == A | {"node": "0101", "ready": False, "metrics": {"a": 1000}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{BEAT}---\n{BEAT}ready: no", "-:4: ready: must be true or false, not 'no'"),
        (f"```yaml\n{BEAT}```", "-:1: remove the lines of ```"),
        (BEAT + BEAT, "-:3: the key 'type' is given twice"),
        (f"{BEAT}labels: [", "-:4: not YAML"),
        (f"{BEAT}labels:\n\tzone: a", "indent with spaces, not tabs"),
        ("---\ntype:\xa0node.heartbeat\nnode: a", "line 2 has a no-break space"),
        (f"{BEAT}facts: !!python/name:os.system x", "-:3: the tag"),
        (f"{BEAT}facts: &a [*a]", "-:3: no anchor"),
        (f"{BEAT}facts:\n{BOMB}", "-:10: aliases grow the file"),
        (f"{BEAT}facts: {'[' * 40}{']' * 40}", "-:3: nested deeper"),
        (f"{BEAT}facts: {'[' * 100_000}", "-:3: "),
        (f"{BEAT}x: \udce9", "-:3: not UTF-8"),
        (f"[\n{json.dumps(A)}\n{json.dumps(B)}]", "-:3: not JSON"),
        (f"[\n{json.dumps(A)},\n", "-:3: not JSON"),
        ("[" * 100_000, "-:1: nested deeper"),
        (f'{json.dumps(A)}\n{{"type": "node.cordn"}}', "-:2: type: unknown"),
    ],
    ids=lambda text: text[-25:].encode(errors="replace").decode(),
)
def test_a_mistake_is_reported_with_its_line(text, message):
    result = placerd("nodes --from -", stdin=text.encode(errors="surrogateescape"), status=2)
    assert message in result.stderr
    assert not result.stdout


def test_replay_reads_yaml_too(tmp_path):
    (path := tmp_path / "a.yaml").write_text("type: workload.place\nid: 1\nworkload: 2")
    [decision] = objects(placerd("replay", path))
    assert (decision["request"], decision["workload"]) == ("1", "2")
    path.write_text("a: 1\n b: 2")
    assert "a.yaml:2: not YAML" in placerd("replay", path, status=2).stderr
