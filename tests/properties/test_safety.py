"""Over seeded stories, no event overbooks a node or breaks a constraint, and moves get done.

`python -m tests.tools.soak` plays many more.
"""

import pytest

from tests.support.stories.shrink import report
from tests.support.stories.story import play

STORIES = 300
BATCH = 25


@pytest.mark.parametrize("first", range(0, STORIES, BATCH))
def test_the_oracle_has_no_complaint(first):
    for seed in range(first, first + BATCH):
        run = play(seed)
        if run.complaints:
            pytest.fail(f"story {seed}:\n{report(run)}", pytrace=False)
