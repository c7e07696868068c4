"""Each fault breaks a lab, brings back the servers that it took away, and times the return."""

from tests.tools.chaos.faults import brokers, failovers, kafka, leaders, losses, redis, rollouts

# How often each comes, relative to the others. The slow ones are rare.
WEIGHTS = {
    fault: weight
    for family in (leaders, kafka, brokers, redis, failovers, losses, rollouts)
    for fault, weight in family.WEIGHTS.items()
}
KINDS = {fault.__name__: fault for fault in WEIGHTS}


def schedule(random, faults, broker_count):
    """A shuffled list. It has every kind that these brokers allow, if it is long enough."""
    kinds = [fault for fault in WEIGHTS if broker_count >= 3 or fault not in brokers.WEIGHTS]
    deck = [fault for fault in kinds for _ in range(WEIGHTS[fault] - 1)]
    chosen = []
    while len(chosen) < faults:
        chosen += random.sample(kinds, len(kinds)) + random.sample(deck, len(deck))
    return random.sample(chosen[:faults], faults)
