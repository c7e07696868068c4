"""An event that cannot be used names its cause, loses nothing and changes nothing."""

from base64 import b64decode

import orjson
import pytest

from placerd.core import Cell
from placerd.core.exchange import Input, Limits
from tests.support.scenario import Sim


def nested(levels):
    value = 1
    for _ in range(levels):
        value = [value]
    return value


def term(**expression):
    return {"affinity": [{"match": [expression]}]}


@pytest.mark.parametrize(
    ("fields", "field", "fragment"),
    [
        ({"needs": {"memory": "512m"}}, "needs.memory", "'512Mi'"),
        ({"needs": {"memory": "513Ti"}}, "needs.memory", "512Ti"),
        ({"needs": {"gpu": 10**9 + 1}}, "needs.gpu", "10^9"),
        ({"needs": {"cpu": "1e999"}}, "needs.cpu", "10^9"),
        ({"needs": {"cpu": "1e99999999"}}, "needs.cpu", "not a quantity"),
        ({"needs": {"cpu": "1,5"}}, "needs.cpu", "not a quantity"),
        ({"needs": {"cpu": True}}, "needs.cpu", "not a quantity"),
        ({"needs": {"cpu": [1]}}, "needs.cpu", "must be a number"),
        ({"needs": {"cpu": 1, "CPU": 2}}, "needs.cpu", "twice"),
        ({"needs": {f"r{n}": 1 for n in range(65)}}, "needs", "64"),
        ({"replicas": 10_001}, "replicas", "10,000"),
        ({"replicas": -1}, "replicas", "from 0"),
        ({"replicas": True}, "replicas", "count"),
        ({"replicas": 2, "min_replicas": 3}, "min_replicas", "more than replicas"),
        ({"per_node": 2}, "per_node", '"all"'),
        ({"pin": ["a", "b"]}, "pin", "replicas is 1"),
        ({"explain": 1001}, "explain", "1000"),
        ({"wait_s": -1}, "wait_s", "0"),
        ({"labels": {f"k{n}": "" for n in range(257)}}, "labels", "256"),
        ({"labels": {"k": "v" * 254}}, "labels.k", "253"),
        ({"labels": {"a\nb": "v"}}, "labels", "printable"),
        ({"data": "x" * 16_383}, "data", "16 KiB"),
        ({"data": nested(32)}, None, "32 levels"),
        ({"regex": "(a"}, "regex", "RE2"),
        ({"spread": [{"topology": "zone"}] * 65}, "spread", "64"),
        ({"spread": [{"topology": "zone", "max": 0}]}, "spread.0.max", "1"),
        ({"spread": [{"topology": "zone", "maxSkew": 1}]}, "spread.0.maxSkew", "'max_skew'"),
        ({"affinity": [{"match": []}]}, "affinity.0.match", "at least one"),
        (term(key="a", op="Gt", values=["x"]), "affinity.0.match.0.values", "one number"),
        (term(key="a", op="Exists", values=["x"]), "affinity.0.match.0.values", "no values"),
        (term(field="fact.cpu", values=["x"]), "affinity.0.match.0.field", "'facts'"),
        (term(values=["x"]), "affinity.0.match.0", "`key` or `field`"),
        ({"dryrun": True}, "dryrun", "'dry_run'"),
        ({"spec": {}}, "spec", "unknown field"),
        ({"time": "2026-01-05 10:00"}, "time", "time zone"),
        ({"time": "05/01/2026"}, "time", "2026-01-05T10:00:00Z"),
        ({"time": 1767607200000}, "time", "seconds"),
    ],
)
def test_an_invalid_request_is_dead_lettered_and_answered(fields, field, fragment):
    sim = Sim()
    letter, answer = sim.send("workload.place", id="r", workload="web", **fields)
    assert (letter["type"], letter["field"]) == ("dead_letter", field)
    assert fragment in letter["error"]
    assert (answer["type"], answer["outcome"], answer["request"]) == ("decision", "invalid", "r")
    assert answer["error"] == letter["error"]
    assert "placements" not in answer
    assert sim.place("web", id="r", replicas=0)["outcome"] == "placed"


@pytest.mark.parametrize(
    "fields",
    [
        {"needs": {"memory": "512Ti", "disk": "8Pi", "cpu": 10**9, "gpu": 10**9}},
        {"labels": {f"k{n}": "v" * 253 for n in range(256)}},
        {"data": "x" * 16_382},
        {"data": nested(31)},
        {"spread": [{"topology": "zone"}] * 64},
        {"replicas": 10_000, "explain": 1000},
        {"needs": {"cpu": None}, "labels": {"a": None}, "unheard_of": None},
    ],
)
def test_a_request_at_a_limit_is_decided(fields):
    assert Sim().place("web", **fields)["outcome"] == "rejected"


@pytest.mark.parametrize(
    ("resource", "typed", "read"),
    [
        ("memory", "4 GiB", 4 << 30),
        ("memory", " 4gi ", 4 << 30),
        ("memory", "4mb", 4_000_000),
        ("memory", "4M", 4_000_000),
        ("memory", "1k", 1000),
        ("memory", "1E3", 1000),
        ("memory", 0.2, 1),
        ("cpu", "1n", 0.001),
        ("cpu", ".5", 0.5),
        ("cpu", 1e-7, 0.001),
        ("gpu", "2000m", 2),
    ],
)
def test_quantities_are_read_exactly(resource, typed, read):
    assert Sim().place("web", needs={resource: typed})["needs"] == {resource: read}


def test_a_basic_resource_in_another_letter_case_is_the_same_resource():
    assert Sim().place("web", needs={"CPU": 1, "Memory": 2})["needs"] == {"cpu": 1, "memory": 2}


def handled(value, topic, limits=None, key=None):
    cell = Cell("blue", limits)
    cell.lead(0)
    cell.handle(Input(value, topic, 3, 41, 0, key))
    return cell.batch()


@pytest.mark.parametrize(
    ("value", "fragment"),
    [
        (None, "empty"),
        (b"", "empty"),
        (b'{"node": "\xff"}', "UTF-8"),
        (b"[" * 5000, "32 levels"),
        (b'{"type": "node.heartbeat", "node": "' + b"n" * (1 << 20) + b'"}', "1 MiB"),
        (b'{"type": "clock", "time": 1}', "not sent through Kafka"),
    ],
    ids=range(6),
)
def test_a_dead_letter_keeps_the_bytes_and_where_they_came_from(value, fragment):
    records, (output,) = handled(value, "heartbeats", key=b"k")
    letter = orjson.loads(output.value)
    assert (output.topic, output.key) == ("dead-letters", b"k")
    assert fragment in letter["error"]
    assert letter["source"] == {"topic": "placerd.blue.heartbeats", "partition": 3, "offset": 41}
    assert b64decode(letter["original_base64"]) == (value or b"")[: 64 << 10]
    assert list(records) == ["cell"]


@pytest.mark.parametrize(
    ("event", "topic", "fragment"),
    [
        ({"type": "node.cordon", "node": "n"}, "requests", "control topic"),
        ({"type": "workload.place", "workload": "w", "pin": "n"}, "requests", "control topic"),
        ({"type": "workload.place", "workload": "w"}, "heartbeats", "requests topic"),
        ({"type": "node.heartbeat", "node": "n"}, "control", "heartbeats topic"),
        ({"type": "query.nodes"}, "control", "not sent through Kafka"),
    ],
)
def test_an_event_on_the_wrong_topic_is_invalid(event, topic, fragment):
    _, (_, answer) = handled(orjson.dumps(event | {"id": "r"}), topic)
    assert answer.outcome == "invalid"
    assert fragment in orjson.loads(answer.value)["error"]


def test_the_daemon_ignores_an_events_time():
    _, (answer,) = handled(
        b'{"type":"workload.release","id":"r","workload":"w","time":[]}', "control"
    )
    assert answer.outcome == "released"


def test_a_node_past_the_limit_is_refused_and_known_ones_still_report():
    sim = Sim(Cell(limits=Limits(nodes=1)))
    sim.beat("n1")
    assert "limit of 1 nodes" in sim.beat("n2")[0]["error"]
    assert sim.beat("n1", labels={"a": 1}) == []


def test_an_invalid_event_does_not_move_the_clock():
    sim = Sim()
    sim.place("web", id="r", time=5)
    sim.place("web", id="r", replicas=2, time=100)
    sim.place("web", replcas=2, time=200)
    assert sim.place("db")["time"] == "1970-01-01T00:00:05.000Z"


def test_an_invalid_question_is_answered_without_a_seq():
    letter, answer = Sim().send("query.nodes", id="q", patern="a")
    assert letter["type"] == "dead_letter"
    assert (answer["type"], answer["request"], answer["outcome"]) == ("answer", "q", "invalid")
    assert "seq" not in answer


def test_a_request_whose_answer_is_too_large_is_rejected_and_books_nothing():
    sim = Sim()
    sim.beat("n" * 253)
    answer = sim.place("web", replicas=4000, needs={"cpu": 1})
    assert (answer["outcome"], answer["placements"]) == ("rejected", [])
    assert "over the limit" in answer["why"]
    assert sim.ask("query.nodes")["nodes"][0]["load"] == 0


def test_pins_that_outgrow_64_bits_leave_the_node_full_and_explicable():
    sim = Sim()
    sim.beat("n1", capacity={"cpu": 1, "memory": 1, "disk": "1Gi"})
    assert sim.place("huge", replicas=3000, pin="n1", needs={"disk": "8Pi"})["outcome"] == "placed"
    assert sim.place("web")["rejected"] == {"disk": 1}
    assert sim.ask("query.nodes")["nodes"][0]["used"]["disk"] == 3000 * 2.0**53
