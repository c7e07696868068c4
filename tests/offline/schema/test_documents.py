"""`placerd schema`, and the copy of its output in docs/schema."""

import json

from jsonschema import Draft7Validator
from typer.testing import CliRunner

from placerd.cli import app
from placerd.model.catalogue import EVENTS
from placerd.schema.messages import json_schemas
from placerd_consumers.topics import INPUT_TOPICS, OUTPUT_TOPICS, topic_name
from tests.offline.schema.published import FOLDER, load


def schema(*arguments):
    return CliRunner().invoke(app, ["schema", *map(str, arguments)])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_committed_files_are_current(tmp_path):
    assert schema("--out", tmp_path / "new").exit_code == 0
    fresh, committed = contents(tmp_path / "new"), contents(FOLDER)
    stale = sorted({name for name, _ in fresh.items() ^ committed.items()})
    assert not stale, "run `make schema`"


def test_it_prints_the_document_or_one_schema():
    assert json.loads(schema().stdout)["asyncapi"] == "3.0.0"
    assert json.loads(schema("risk").stdout)["title"] == "risk"


def test_a_misspelt_name_or_an_unusable_folder_is_named(tmp_path):
    misspelt = schema("workload.plac")
    assert misspelt.exit_code == 2 and "'workload.place'" in misspelt.stderr
    (tmp_path / "file").touch()
    unusable = schema("--out", tmp_path / "file")
    assert unusable.exit_code == 2 and "exists" in unusable.stderr


def test_each_is_a_valid_schema():
    for each in json_schemas().values():
        Draft7Validator.check_schema(each)


def test_the_document_has_the_real_topics_and_every_event_that_a_daemon_takes():
    channels = load("asyncapi")["channels"].values()
    topics = {topic_name("{cell}", topic) for topic in (*INPUT_TOPICS, *OUTPUT_TOPICS)}
    assert {channel["address"] for channel in channels} == topics | {"/v1/query", "/v1/events"}
    assert EVENTS.keys() - {name for each in channels for name in each["messages"]} == {"clock"}


def test_the_document_holds_the_same_schemas_as_the_files():
    """Two models with one name would overwrite each other there."""
    text = (FOLDER / "asyncapi.json").read_text().replace("#/components/schemas", "#/definitions")
    shared = json.loads(text)["components"]["schemas"]
    for name in load("asyncapi")["components"]["messages"]:
        own = load(name)
        del own["$schema"]
        assert own.pop("definitions", {}).items() <= shared.items()
        assert own == shared[name]
