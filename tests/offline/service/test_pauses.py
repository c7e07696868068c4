import asyncio
import gc

from placerd.service import pauses


def test_what_survives_a_slow_collection_is_not_walked_again(monkeypatch):
    monkeypatch.setattr(pauses, "_LONG_S", 0)
    gc.unfreeze()
    before = gc.get_threshold(), list(gc.callbacks)
    survivor = [[]]
    with pauses.short_collections():
        gc.collect()
        assert not any(found is survivor for found in gc.get_objects())
    gc.unfreeze()
    assert any(found is survivor for found in gc.get_objects())
    assert (gc.get_threshold(), gc.callbacks) == before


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
        for place in range(len(held)):
            held[place] = []
        before = len(gc.get_objects())
        collecting = asyncio.create_task(pauses.collect_for_ever())
        for _ in range(3):
            await asyncio.sleep(0)
        collecting.cancel()
        after = len(gc.get_objects())
    gc.unfreeze()
    assert after < len(held) / 10 < before
