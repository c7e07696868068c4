"""A key's records in two partitions, read in every order that Kafka could give them."""

from itertools import combinations

import pytest

from placerd_consumers.latest import Latest
from placerd_consumers.tail import Received

END = None
# Each partition's records, as (what it says, seq, time), and what must count at the end.
STORIES = [
    ([("firing", 1, 1)], [("resolved", 2, 2)], "resolved"),
    ([("firing", 1, 1), (END, 5, 9)], [("resolved", 2, 2), (END, 5, 9)], END),
    ([("firing", 1, 1), (END, 5, 9)], [(END, 5, 9), ("again", 6, 9)], "again"),
    ([("firing", 1, 1)], [(END, None, 9)], END),
    ([("firing", 1, 1)], [(END, None, 9), ("again", 6, 9)], "again"),
    ([("firing", 1, 1), (END, None, 9)], [("again", 6, 10)], "again"),
    ([("firing", 1, 1), (END, 1, 9), ("firing", 1, 10)], [], END),
]


@pytest.mark.parametrize(("first", "second", "expected"), STORIES)
def test_the_order_of_partitions_does_not_matter(first, second, expected):
    turns = range(len(first) + len(second))
    for of_second in combinations(turns, len(second)):
        partitions = iter(first), iter(second)
        latest = Latest()
        for partition in (int(turn in of_second) for turn in turns):
            says, seq, time_ms = next(partitions[partition])
            record = Received(b"key", None, None, partition, time_ms, None if says else seq)
            if latest.admits(record, seq if says else None):
                counts = says
        assert counts == expected, of_second
