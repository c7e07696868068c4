import random

import pytest

from placerd.core.timers import Timers


@pytest.mark.parametrize("seed", range(10))
def test_they_ring_as_a_sorted_dictionary_would_and_hold_little_that_was_replaced(seed):
    chance, timers, model, now_ms = random.Random(seed), Timers(), {}, 0
    pace = chance.choice([0.003, 0.1])
    for _ in range(3000):
        key, due_ms = f"k{chance.randrange(30)}", now_ms + chance.randrange(12)
        if chance.random() < 0.2:
            timers.set(key, None)
            model.pop(key, None)
        elif chance.random() < 0.3:
            timers.set_by(key, due_ms)
            model[key] = min(due_ms, model.get(key, due_ms))
        else:
            timers.set(key, due_ms)
            model[key] = due_ms
        assert sum(map(len, timers._keys_at.values())) <= 2 * 30 + 64
        if chance.random() < pace:
            now_ms += chance.randrange(4)
            assert timers.next_ms() == min(model.values(), default=None)
            in_order = sorted(model, key=lambda each: (model[each], each))
            assert timers.copy().pop_due(now_ms + 12) == in_order
            assert timers.pop_due(now_ms) == [each for each in in_order if model[each] <= now_ms]
            model = {each: at_ms for each, at_ms in model.items() if at_ms > now_ms}
        assert timers.due_ms == model
