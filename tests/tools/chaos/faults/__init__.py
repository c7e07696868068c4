"""Each fault breaks a lab, mends what an operator would, and times the return."""

from tests.tools.chaos.faults import kafka, leaders, redis

# How often each comes, relative to the others. The slow ones are rare.
WEIGHTS = leaders.WEIGHTS | kafka.WEIGHTS | redis.WEIGHTS


def schedule(random, faults):
    """A shuffled list. It has every kind if it is long enough."""
    deck = [fault for fault, weight in WEIGHTS.items() for _ in range(weight - 1)]
    chosen = []
    while len(chosen) < faults:
        chosen += random.sample(list(WEIGHTS), len(WEIGHTS)) + random.sample(deck, len(deck))
    return random.sample(chosen[:faults], faults)
