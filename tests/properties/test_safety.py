"""Over seeded stories, no event overbooks a node or breaks a constraint, and moves get done.

`python -m tests.tools.soak` plays many more.
"""

import pytest

from tests.support.stories.changes import ChangeStory
from tests.support.stories.shrink import report
from tests.support.stories.story import Story, play

pytestmark = pytest.mark.stories

STORIES = 50
BATCH = 25
ONCE_FAILED = [3261, 4403, 4899, 6037, 7168, 7330, 7944]
BATCHES = [range(first, first + BATCH) for first in range(0, STORIES, BATCH)]


def check(seeds, story):
    for seed in seeds:
        run = play(seed, story=story)
        if run.complaints:
            pytest.fail(f"story {seed}:\n{report(run)}", pytrace=False)


@pytest.mark.parametrize("seeds", [*BATCHES, ONCE_FAILED], ids=lambda seeds: seeds[0])
def test_the_oracle_has_no_complaint(seeds):
    check(seeds, Story)


@pytest.mark.parametrize(
    "seeds", [*BATCHES[:2], [2154, 2213, 2386, 2511, 4898]], ids=lambda seeds: seeds[0]
)
def test_nor_of_budgets_rollouts_and_maintenance(seeds):
    check(seeds, ChangeStory)
