"""Stored events load as the decoder read them, and without its limits."""

from dataclasses import fields, is_dataclass
from random import Random

import orjson
import pytest

from placerd.core.records.tables import STORED_COMMANDS
from placerd.model import limits, stored
from placerd.model.decode import read_event
from placerd.model.errors import Invalid
from placerd.model.events.requests import Place
from placerd.model.spec import Lineup
from placerd.model.template import Template
from tests.engine.lifecycle import Led, fleet, follow_ups, join
from tests.engine.test_cases import CASES
from tests.properties.scenarios import small_fleet
from tests.support.stories.story import play

STORED = {Place, *STORED_COMMANDS}


def of_cases():
    return [line for path in CASES for line in path.read_bytes().splitlines() if line[:1] == b"{"]


def of_scenarios():
    return [orjson.dumps(e) for seed in range(30) for e in small_fleet(Random(seed), True)]


def of_stories():
    return [orjson.dumps(event) for seed in range(5) for event in play(seed).events]


def in_full(value):
    """With the types, and the derived fields that `==` leaves out."""
    if isinstance(value, Template):
        return value.key
    if isinstance(value, Lineup):
        return value.ends, in_full(value.specs)
    if is_dataclass(value):
        return type(value), {
            each.name: in_full(getattr(value, each.name)) for each in fields(value)
        }
    if isinstance(value, dict):
        return {key: in_full(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value), [*map(in_full, value)]
    return type(value), value


@pytest.mark.parametrize("lines", [of_cases, of_scenarios, of_stories])
def test_a_stored_event_equals_the_decoded_one(lines):
    seen = set()
    for line in lines():
        try:
            event = read_event(line)
        except Invalid:
            continue
        if type(event) in STORED:
            seen.add(type(event))
            loaded = stored.load_event(type(event), orjson.loads(event.body))
            assert in_full(loaded) == in_full(event), line
    assert Place in seen
    assert len(seen) > 1


LIKE = {"key": "zone", "op": "Like", "values": ["a*", "b*"]}


@pytest.mark.parametrize(
    "limit",
    [
        *("NAME_CHARACTERS", "LABELS", "RESOURCES", "REPLICAS", "REPLICAS_TIMES_ENTRIES", "GLOBS"),
        *("CONSTRAINT_ENTRIES", "PATTERN_CHARACTERS", "REGEX_INSTRUCTIONS", "DATA_BYTES"),
    ],
)
def test_a_cell_loads_and_works_after_a_limit_is_lowered(limit, monkeypatch):
    def request(name):
        # Each text is new, so that no cache answers for the reader.
        selection = {"pattern": f"[ab{limit}{name}]*", "regex": f"[ab].|{limit}{name}"}
        return selection | {
            "replicas": 2,
            "labels": {"app": "web", "team": "shop"},
            "needs": {"cpu": 2, "memory": "1Gi"},
            "affinity": [{"required": True, "match": [LIKE]}],
            "spread": [{"topology": "zone", "max": 2}],
            "data": {"image": "v1"},
        }

    sim = fleet("a1", sim=Led())
    sim.send("pool.put", name="all", regex=f".*|{limit}", labels={"disk": "ssd", "net": "fast"})
    sim.send("rule.put", name="split", kind="apart", workloads=["web", "next"])
    sim.send("profile.put", name="quiet", weighers=[{"name": "metric", "args": {"name": "load1"}}])
    assert sim.place("web", **request("web"))["outcome"] == "placed"
    assert sim.place("next", wait_s=60, **request("next"))["outcome"] == "waiting"
    before = sim.ask("query.workloads")

    with monkeypatch.context() as patch:
        patch.setattr(limits, limit, 1)
        with pytest.raises(Invalid):
            read_event(
                orjson.dumps({"type": "workload.place", "id": "r", "workload": "w"} | request("w"))
            )
        assert sim.take_over() == []
    assert sim.ask("query.workloads")["workloads"] == before["workloads"]
    assert [(d["workload"], d["outcome"]) for d in follow_ups(join(sim, "b1"))] == [
        ("next", "placed")
    ]
