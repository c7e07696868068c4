"""The schemas against what the engine really takes and gives."""

import json
from importlib.resources import files
from random import Random

import pytest

from placerd.core.cell import Cell
from placerd.core.exchange import Input, TopicFault
from placerd.core.risks.kinds import LEVELS
from placerd.model.catalogue import EVENTS, QUESTIONS
from placerd.model.words import PUBLISHED_CAUSES
from placerd.schema.messages import answer_name
from placerd.schema.shapes import OUTPUTS
from tests.engine.test_cases import CASES
from tests.offline.schema.published import strict_validator, validator
from tests.properties.lifecycle.stories import EVENTFUL, story
from tests.properties.seeds import seeds_below
from tests.support.scenario import Sim

PLACE = {"type": "workload.place", "id": "r", "workload": "web"}
RARE = [
    {"type": "node.heartbeat", "node": "a", "labels": {"x": None}, "from_a_newer_agent": 1},
    {"type": "profile.put", "id": "1", "name": "p", "weighers": [{"name": "headroom"}]},
    {"type": "profile.delete", "id": "2", "name": "p"},
    {"type": "profile.delete", "id": "2", "name": "p"},
    {"type": "pool.put", "id": "s", "name": "p", "sync": {"set": "s", "digest": "d"}},
    {"type": "query.marks"},
    {"type": "fleet.rebalance", "id": "f1", "goal": "level"},
    {"type": "fleet.cancel", "id": "f2"},
    {"type": "query.plan"},
    {"type": "sync.unmark", "id": "u", "object": "pool/p", "set": "s"},
    {"type": "node.drain", "id": "3", "dry_run": True},
    PLACE | {"dry_run": True, "replicas": -1},
    PLACE | {"replicas": None, "needs": {"cpu": None}, "data": [None], "time": 5},
    PLACE | {"id": "4", "replicas": 2001, "explain": 0},
    {"type": "node.heartbeat", "node": "b"},
    {"type": "node.drain", "id": "5", "node": "a", "dry_run": True},
    {"type": "query.nodes", "pattern": 5},
    {"type": "query.explain", "workload": "x", "node": "b", "place": {"pattern": "a"}},
]
FENCED = [
    {"type": "node.heartbeat", "node": "a", "running": [], "as_of": 0},
    PLACE | {"on_node_loss": "replace"},
    {"type": "node.heartbeat", "node": "b"},
    {"type": "workload.move", "id": "m", "workload": "web", "replica": 0},
    {"type": "node.heartbeat", "node": "a", "running": [], "as_of": 3},
]


def shape(value):
    """What is left of a value without its particulars. Validating one of each shape is quick."""
    if isinstance(value, dict):
        named = ("type", "outcome", "cause", "kind", "level", "state", "op")
        return frozenset((k, str(v) if k in named else shape(v)) for k, v in value.items())
    return frozenset(map(shape, value)) if isinstance(value, list) else type(value)


class Witness:
    """Validates the events that the engine accepts and what it gives, and notes what it met."""

    def __init__(self):
        self.met = set()
        self._shapes = set()

    def watch(self, events, thorough=True, topic_faults=()):
        sim = Sim()
        sim.cell.note_topics(list(topic_faults))
        for event in events:
            line = event if isinstance(event, str) else json.dumps(event)
            outputs = sim.feed(line.encode())
            if not any(output["type"] == "dead_letter" for output in outputs):
                self._check(validator, json.loads(line)["type"], json.loads(line), thorough)
            for output in outputs:
                name = output["type"]
                if name == "answer":
                    name = answer_name(json.loads(line)["type"])
                self._check(strict_validator, name, output, thorough)
                self.met |= {output.get("cause"), output.get("kind"), (name, output.get("outcome"))}

    def _check(self, validator_of, name, value, thorough):
        if thorough or shape(value) not in self._shapes:
            validator_of(name).validate(value)
        self._shapes.add(shape(value))
        self.met.add(name)


def events_in(text):
    lines = map(str.strip, text.splitlines())
    return [line for line in lines if line and not line.startswith(("#", "=>"))]


def test_real_events_and_outputs_of_every_kind_fit_and_have_no_undescribed_field():
    witness = Witness()
    for path in [*CASES, files("placerd") / "example.jsonl"]:
        witness.watch(events_in(path.read_text("utf-8")))
    witness.watch(RARE, topic_faults=[TopicFault("placerd.main.risks", "is weak", "mend it")])
    witness.watch(FENCED)
    wanted = {*EVENTS, *OUTPUTS, *map(answer_name, QUESTIONS), *PUBLISHED_CAUSES, *LEVELS}
    wanted |= {("decision", o) for o in ("placed", "rejected", "waiting", "cancelled", "released")}
    wanted |= {(name, "invalid") for name in ("decision", "preview", "ack", "query.nodes.answer")}
    wanted |= {("preview", "placed"), ("ack", "applied"), ("ack", "rejected")}
    for seed in seeds_below(100, EVENTFUL):
        witness.watch([*story(Random(seed)), *({"type": q} for q in QUESTIONS)], thorough=False)
        if wanted <= witness.met:
            break
    assert not wanted - witness.met


def test_a_dead_letter_from_kafka_fits():
    cell = Cell()
    cell.lead(0)
    cell.handle(Input(b"\xff", "requests", 0, 7, 0))
    [letter] = cell.state.outputs
    strict_validator("dead_letter").validate(json.loads(letter.value))


def test_an_output_may_gain_a_field_but_the_strict_check_sees_it():
    sim = Sim()
    sim.beat("a")
    decision = sim.place("web")
    decision["placements"][0]["rack"] = "r1"
    assert validator("decision").is_valid(decision)
    assert not strict_validator("decision").is_valid(decision)
    del decision["placements"][0]["node"]
    assert not validator("decision").is_valid(decision)


@pytest.mark.parametrize(
    "event",
    [
        {"type": "workload.place", "id": "r"},
        PLACE | {"id": None},
        PLACE | {"workload": ""},
        PLACE | {"replica": 3},
        PLACE | {"replicas": "three"},
        PLACE | {"replicas": 10_001},
        PLACE | {"spec": {}},
        PLACE | {"body": ""},
        PLACE | {"scope_key": ""},
        PLACE | {"needs": {"cpu": -1}},
        PLACE | {"labels": {"app": ["web"]}},
        PLACE | {"on_node_loss": "move"},
        PLACE | {"affinity": [{"match": [{"key": "a", "op": "Equals", "values": ["b"]}]}]},
        PLACE | {"spread": [{"topology": "zone", "skew": 1}]},
        {"type": "node.heartbeat", "node": "a", "ready": "yes"},
        {"type": "replica.status", "node": "a", "workload": "w", "replica": 0, "state": "up"},
        {"type": "policy.set", "id": "r", "policy": {"min_free_disk_percent": 91}},
        {"type": "rule.put", "id": "r", "name": "n", "workloads": ["a", "b"]},
        {"type": "query.simulate", "count": -1},
        {"type": "clock"},
    ],
    ids=json.dumps,
)
def test_a_bad_event_fails_its_schema_as_it_fails_in_the_engine(event):
    assert not validator(event["type"]).is_valid(event)
    assert Sim().feed(json.dumps(event).encode())[0]["type"] == "dead_letter"
