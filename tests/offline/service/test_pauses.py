import asyncio
import gc
import weakref

import orjson
import pytest

from placerd.bench import shapes
from placerd.core import Cell
from placerd.core.exchange import read_ahead
from placerd.service import pauses
from placerd.service.snapshots import Snapshot
from tests.properties.lifecycle.drivers import never
from tests.support import place


def test_what_survives_a_slow_collection_is_not_walked_again(monkeypatch):
    monkeypatch.setattr(pauses, "_LONG_S", 0)
    gc.unfreeze()
    before = gc.get_threshold(), list(gc.callbacks)
    with pauses.short_collections():
        survivor = [[]]
        gc.collect()
        assert not any(found is survivor for found in gc.get_objects())
    gc.unfreeze()
    assert any(found is survivor for found in gc.get_objects())
    assert (gc.get_threshold(), gc.callbacks) == before


def test_what_was_there_at_the_start_is_never_walked():
    imported = [[]]
    with pauses.short_collections():
        is_walked = any(found is imported for found in gc.get_objects())
    gc.unfreeze()
    assert not is_walked


def test_the_collectors_own_runs_leave_little_of_a_growing_heap_to_walk(monkeypatch):
    monkeypatch.setattr(pauses, "_LONG_S", 0)
    with pauses.short_collections():
        gc.collect()
        grown = [[] for _ in range(300_000)]
        left_to_walk = len(gc.get_objects())
    gc.unfreeze()
    assert left_to_walk < len(grown) / 10


async def test_objects_that_only_replace_others_are_collected_too(monkeypatch):
    monkeypatch.setattr(pauses, "_LONG_S", 0)
    monkeypatch.setattr(pauses, "_EVERY_S", 0)
    with pauses.short_collections():
        held = [[] for _ in range(100_000)]
        for number in range(len(held)):
            held[number] = []
        before = len(gc.get_objects())
        collecting = asyncio.create_task(pauses.collect_for_ever())
        for _ in range(3):
            await asyncio.sleep(0)
        collecting.cancel()
        after = len(gc.get_objects())
    gc.unfreeze()
    assert after < len(held) / 10 < before


class Knot:
    def __init__(self):
        self.itself = self


@pytest.mark.parametrize("is_clean", [True, False])
def test_only_a_clean_step_is_spared_and_no_garbage_with_it(is_clean):
    sparing, earlier = pauses.Sparing(), weakref.ref(Knot())
    with sparing.step(lambda: is_clean):
        made = [[]]
    is_walked = any(found is made for found in gc.get_objects())
    gc.unfreeze()
    assert (is_walked, earlier()) == (not is_clean, None)


def garbage_of(cell, *events):
    """How many objects a batch leaves in cycles, and whether it counts as usual."""
    gc.collect()
    gc.freeze()
    records = [read_ahead(orjson.dumps(event), None, 0, 0, 0) for event in events]
    assert cell.handle_all(records, never) == len(events)
    del records
    cell.settle(never)
    cell.assess(never)
    is_usual = cell.is_usual
    cell.commit()
    return gc.collect(), is_usual


def garbage_of_each_kind():
    gc.disable()
    cell = Cell()
    cell.lead(0)
    mixes = shapes.plain, shapes.spread, shapes.anti

    def usual(first):
        jobs = (mixes[n // 12 % 3](n) for n in range(first, first + 72))
        return [orjson.loads(job.place().value) for job in jobs]

    nodes = [orjson.loads(shapes.registration(node).value) for node in range(27)]
    refused = [{"type": "node.cordon", "id": "c", "node": "none"}, place("x", needs=1), []]
    garbage_of(cell, *nodes, *usual(0), *refused)  # validators are made on first use
    ends = [{"type": "workload.release", "id": f"e{n}", "workload": f"p{n}"} for n in range(72)]
    churn = [event for pair in zip(usual(288), ends, strict=True) for event in pair]
    return {
        "usual": garbage_of(cell, *usual(72), *nodes),
        "churn": garbage_of(cell, *churn),
        "refused": garbage_of(cell, *usual(144), refused[0] | {"id": "d"}, *refused[1:]),
        "waiting": garbage_of(cell, place("waits", 999, wait_s=60)),
        "beside a waiter": garbage_of(cell, *usual(216)),
    }


async def test_usual_requests_and_refusals_leave_no_cycles():
    # In a child, as the collector would also count the garbage of other tests' threads.
    found = orjson.loads(await Snapshot(garbage_of_each_kind, is_urgent=True).result(60))
    assert (found["usual"], found["refused"], found["churn"][0]) == ([0, True], [0, False], 0)
    assert not found["beside a waiter"][1]
