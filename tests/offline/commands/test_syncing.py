"""What sync reads, diff shows and export writes; and repeats and secrets. None needs a server."""

import json
import stat

import pytest

from placerd.cli.operate.errors import Failure
from placerd.cli.operate.syncing.reading import described
from placerd.cli.screen import Screen
from tests.offline.commands.support import objects, offline, place, placerd, rows

SECRET = "hunter2"
AWKWARD = [
    "1e3",
    "010",
    "no",
    "tRue",
    "Null",
    "~",
    "",
    "+5",
    ".5",
    "a\nb",
    "\x1b\u202e",
    "é: #",
    1.0,
]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "files").mkdir()
    return tmp_path / "files"


def write(path, *events):
    path.write_text("".join(f"{json.dumps(event)}\n" for event in events))


def synced(event, name="default"):
    return event | {"sync": {"set": name, "digest": "earlier"}}


@pytest.mark.parametrize(
    ("event", "problem"),
    [
        (place("x", run_s=60), "run_s: makes it a job"),
        (place("x", withheld=["data"]), "would erase"),
        (place("x", take_over=True), "take_over: cannot be synced"),
        (place("x", if_generation=0), "if_generation: cannot be synced"),
        ({"type": "workload.release", "workload": "x"}, "describes no object"),
        (place("first"), "described at files/a.jsonl:1 too"),
    ],
)
def test_what_cannot_be_synced_is_refused_with_its_line(folder, event, problem):
    write(folder / "a.jsonl", place("first"), event)
    said = offline("diff files", status=2).stderr
    assert "files/a.jsonl:2: " in said
    assert problem in said


def test_only_the_text_counts_and_each_file_is_read_once(folder):
    write(folder.parent / "one.json", place("web", replicas=2, id="a", actor="ann"))
    text = "\ufeff# web\r\nreplicas: 2\r\nworkload: web\r\ntype: workload.place\r\n"
    (folder / "web.yaml").write_text(text, newline="")
    (folder / "README.md").write_text("not events")
    (folder / ".web.yaml").write_text("an editor's")
    (folder / "loop").symlink_to(folder)
    [found], [other] = (
        described(["files", "files/web.yaml"], Screen()),
        described(["one.json"], Screen()),
    )
    assert found.digest == other.digest
    (folder / "unmounted").symlink_to("nowhere")
    with pytest.raises(Failure, match="cannot read files/unmounted"):
        described(["files"], Screen())


def test_an_empty_mistyped_or_wrong_folder_prunes_nothing(folder):
    held = synced(place("api"))
    assert "no objects in files" in offline("diff files --prune", held, status=2).stderr
    assert "cannot read flies" in offline("diff flies --prune-all", held, status=2).stderr
    assert "prune workload/api" in rows(offline("diff files --prune-all", held, status=1))
    write(folder / "a.json", place("unrelated"))
    assert "all of it would go" in offline("diff files --prune", held, status=2).stderr
    (folder / "cut.yaml").touch()
    assert "cut.yaml is empty" in offline("diff files --prune-all", held, status=2).stderr


def test_diff_shows_meaning_and_moves_but_no_secret(folder):
    held = place("api", needs={"memory": "1Gi"}, pin="a-1", data={"key": "old", "port": 1})
    write(folder / "a.json", held | {"needs": {"memory": "1024Mi"}, "min_replicas": 1, "wait_s": 5})
    offline("diff files", held)
    write(folder / "a.json", held | {"pin": "b-1", "data": {"key": SECRET, "port": True}})
    assert rows(offline("diff files", held, status=1))[1:6] == [
        "data.key changed (hidden; see --show-data)",
        "data.port changed (hidden; see --show-data)",
        'pin "a-1" -> "b-1"',
        "=> moves replica 0 from a-1 to b-1",
        "=> restarts 1 replica at once",
    ]
    assert SECRET not in offline("diff files --json", held, status=1).stdout
    assert SECRET in offline("diff files --show-data", held, status=1).stdout


@pytest.mark.parametrize("data", [AWKWARD, dict.fromkeys(AWKWARD[:-1], 1), {"<<": 1}, 1e200, False])
def test_what_is_exported_reads_back_the_same_and_is_private(folder, data):
    held = [place(name, data=data) for name in ("../x", "Api", "api", "1.10", "é" * 253)]
    held.append({"type": "rule.put", "name": "no", "kind": "apart", "workloads": ["1", "2"]})
    write(folder.parent / "cell", {"type": "node.heartbeat", "node": "a"}, *held)
    placerd("export --out files --from cell")
    (folder.parent / "printed").write_text(placerd("export --from cell").stdout)
    for path in "files", "printed":
        assert rows(placerd(f"diff {path} --from cell")) == ["No differences in 7 objects."]
    assert {stat.S_IMODE(each.stat().st_mode) for each in folder.rglob("*")} == {0o600, 0o700}
    assert "not empty" in offline("export --out files", status=2).stderr


OLD = place("api", id="1", data="v1")
POLICY = {"type": "policy.set", "id": "p", "policy": {"strategy": "pack"}}
CORDON = {"type": "node.cordon", "id": "c", "node": "a-1"}
SCALE = {"type": "workload.scale", "id": "s", "workload": "api", "replicas": 2}
RELEASE = {"type": "workload.release", "id": "r", "workload": "api"}


@pytest.mark.parametrize(
    ("file", "since", "fault"),
    [
        ([OLD, POLICY, CORDON, SCALE], [], None),
        ([OLD, place("api", id="2", data="v2")], [], None),
        ([OLD, RELEASE], [], None),
        ([POLICY], [{"type": "policy.set", "policy": {"flap_hold_s": 1}}], None),
        ([OLD], [place("api", data="v2")], "workload/api now differs in data"),
        ([OLD], [RELEASE], "workload/api is gone"),
        ([OLD, SCALE], [SCALE | {"id": "t", "replicas": 1}], "differs in replicas"),
        ([OLD, RELEASE], [place("api")], "exists again"),
        ([POLICY], [{"type": "policy.set", "policy": {"strategy": "spread"}}], "in strategy"),
        ([CORDON], [{"type": "node.uncordon", "node": "a-1"}], "a-1 is not cordoned now"),
    ],
)
def test_apply_fails_if_a_repeat_is_no_longer_in_force(folder, file, since, fault):
    write(folder / "a.jsonl", *file)
    result = offline("apply -f files/a.jsonl --dry-run", *file, *since, status=int(bool(fault)))
    assert fault in result.stderr if fault else not result.stderr
    assert " sent before." in result.stdout


@pytest.mark.parametrize(
    "line",
    [
        json.dumps(place("x", data={"key": SECRET}, replicas=-1)),
        json.dumps(place("x", dta=SECRET)),
        json.dumps(place("x", rollout={"data": SECRET})),
        json.dumps(place("x", data=SECRET))[:-1],
        json.dumps([{"data": SECRET}]),
    ],
)
def test_a_dead_letter_hides_data_unless_asked(line):
    def shown(flags):
        stdin = f'{{"type": "node.heartbeat", "node": "a"}}\n{line}\n'
        return placerd(f"dead-letters --from - {flags}", stdin=stdin)

    [letter] = objects(shown("--json"))[0]["dead_letters"]
    assert (letter["withheld"], "original_base64" in letter) == (["data"], False)
    assert SECRET not in str(letter) + shown("").stdout
    assert SECRET in shown("--show-data").stdout


@pytest.mark.parametrize("command", ["watch", "explain api", "history api --since 1970-01-01"])
def test_decisions_are_shown_without_the_data_of_any_revision(command):
    report = {"type": "replica.status", "workload": "api", "node": "a-1", "state": "started"}
    api = place("api", replicas=2, nodes=["a-1"], data=SECRET, max_unavailable=1)
    events = [api, report | {"replica": 0}, report | {"replica": 1}, api | {"data": f"{SECRET}!"}]
    assert SECRET not in offline(f"{command} --json", *events).stdout
    last = [o for o in objects(offline(f"{command} --json --show-data", *events)) if "data" in o][
        -1
    ]
    assert last["revisions"]["1"]["data"] == SECRET


def test_history_says_where_it_has_not_looked():
    scales = [SCALE | {"id": str(n), "workload": "web", "replicas": n % 2} for n in range(21)]
    assert "not kept" not in offline("history web").stdout
    assert "Older changes are not kept" in offline("history web", *scales).stdout
    assert "--since" in offline("history db", status=2).stderr
    assert "--since takes" in offline("history --since 01/02/2026", status=2).stderr
