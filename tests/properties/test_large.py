"""What serves large workloads gives the same answers as what serves small ones."""

from random import Random

import orjson
import pytest

from placerd.core import Cell
from placerd.core.decisions import placements
from placerd.core.records.tables import TABLES
from placerd.core.replay import Replay
from placerd.model.outputs.changes import Joiner, applied
from tests.properties.seeds import EFFORT
from tests.support.stories.story import play

pytestmark = pytest.mark.stories

AS_IF_LARGE = (
    "placerd.placement.choose.shortlist.LEAST_NODES",
    "placerd.placement.choose.shortlist.LEAST_REPLICAS",
    "placerd.state.domains._FEW_NODES",
    "placerd.state.lookups.FEW_REPLICAS",
    "placerd.placement.plan.breaches.FEW_REPLICAS",
    "placerd.core.work.causes.drain.FEW_REPLICAS",
    "placerd.core.work.causes.node_loss.FEW_REPLICAS",
)


def outputs_of(events):
    replay = Replay()
    return [replay.feed(orjson.dumps(event)) for event in events]


def crowd(random):
    """Workloads of many replicas, on a fleet whose nodes are of few kinds."""
    pick, names = random.choice, [f"n{number}" for number in range(random.randint(20, 60))]
    yield {"type": "policy.set", "policy": {"strategy": pick(["pack", "spread"])}}
    for name in names:
        labels = {"zone": pick("abc"), "rack": pick("1234"), "provider": pick("pq")}
        labels = dict(random.sample(sorted(labels.items()), pick([3, 3, 3, 2])))
        capacity = pick([{"cpu": pick([2, 4, 16]), "memory": "1Gi"}] * 9 + [{}])
        yield {"type": "node.heartbeat", "node": name, "labels": labels, "capacity": capacity}
    tiers = {name: pick([1, 2]) for name in random.sample(names, 15)}
    yield {"type": "rule.put", "name": "r", "kind": "node", "workloads": ["w0"], "nodes": tiers}
    yield {"type": "rule.put", "name": "s", "kind": "apart", "workloads": ["w1", "w2"]}
    for _ in range(8):
        topologies = ["node", "zone", "rack"]
        spread = [
            {"topology": each, "selector": pick([None, {"app": "x"}])}
            | pick([{"max_skew": 1}, {"max_skew": 2}, {"max": pick([1, 9])}])
            for each in random.sample(topologies, pick([0, 0, 1, 1, 2]))
        ]
        affinity = [
            {"kind": pick(["workload", "workload-anti"]), "topology": pick(topologies)}
            | {"match": [{"key": "app", "values": [pick("xy")]}], "required": pick([True, False])}
            for _ in range(pick([0, 0, 1, 2]))
        ]
        count = pick([{"replicas": "all", "per_node": pick([1, 2])}, *[{"replicas": 40}] * 3])
        yield count | {
            "type": "workload.place",
            "workload": f"w{random.randrange(5)}",
            "min_replicas": 1,
            "needs": {"cpu": pick([0.1, 1])},
            "labels": {"app": pick("xy")},
            "prefer": pick([None, pick(names)]),
            "spread": spread,
            "affinity": affinity,
        }


def crowd_events(seed):
    return [event | {"id": f"e{place}"} for place, event in enumerate(crowd(Random(seed)))]


@pytest.mark.parametrize(
    ("events_of", "seeds"), [(crowd_events, 12), (lambda s: play(s).events, 5)]
)
def test_the_ways_for_large_workloads_change_no_output(events_of, seeds, monkeypatch):
    for seed in range(int(seeds * EFFORT)):
        events = events_of(seed)
        expected = outputs_of(events)
        with monkeypatch.context() as patched:
            for threshold in AS_IF_LARGE:
                patched.setattr(threshold, 0)
            assert outputs_of(events) == expected, seed
        assert not [line for lines in expected for line in lines if b'"dead_letter"' in line]


def sets_in(cell):
    return {name: bare(placements(each)) for name, each in cell.state.workloads.items()}


def bare(listed):
    """A node's zone can change with no decision."""
    return [each | {"zone": None} for each in orjson.loads(orjson.dumps(listed))]


class Mirrored(Replay):
    """With what an agent, a standby and Redis would hold."""

    def __init__(self):
        super().__init__()
        self.followed, self.standby, self.stored = {}, Cell(), {table: {} for table in TABLES}
        self._parts = Joiner()

    def on_batch(self):
        records, outputs = self.cell.batch()
        self.standby.load(records)
        for table, rows in records.items():
            self.stored[table] = {k: v for k, v in (self.stored[table] | rows).items() if v}
        for output in (self._parts.take(orjson.loads(o.value)) for o in outputs if o.value):
            if output and output["type"] in ("decision", "change") and "generation" in output:
                self._follow(output)

    def _follow(self, output):
        name = output["workload"]
        if output["type"] == "change":
            self.followed[name] = bare(applied(self.followed.get(name, ()), output))
            assert output["count"] == len(self.followed[name])
        else:
            self.followed[name] = bare(output["placements"])
        if not output["generation"]:
            del self.followed[name]


@pytest.mark.parametrize("part_bytes", [800_000, 1])
def test_changes_and_their_records_add_up_to_the_set(part_bytes, monkeypatch):
    for seed in range(part_bytes, part_bytes + int(4 * EFFORT)):
        random, events, replay = Random(seed), play(seed).events, Mirrored()
        monkeypatch.setattr("placerd.model.outputs.changes._PART_BYTES", part_bytes)
        for event in events:
            if event["type"] == "workload.place":
                event = event | {"changes_only": random.random() < 0.85}
            replay.feed(orjson.dumps(event))
            assert replay.followed == sets_in(replay.cell) == sets_in(replay.standby), (seed, event)
        loaded = Cell()
        loaded.load(replay.stored)
        assert sets_in(loaded) == replay.followed
        apart = [w for w in loaded.state.workloads.values() if w.changes_only]
        assert len(replay.stored["replicas"]) == sum(len(each.replicas) for each in apart)
