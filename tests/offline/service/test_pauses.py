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
