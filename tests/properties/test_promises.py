"""Three promises, over the seeded stories.

`python -m tests.tools.soak --check explain` plays many more for one of them.
"""

import pytest

from tests.properties.seeds import EFFORT
from tests.support.stories.changes import ChangeStory
from tests.support.stories.promises import Defaults, DryRuns, Explanations
from tests.support.stories.shrink import report
from tests.support.stories.story import Story, play

pytestmark = pytest.mark.stories

# In these a search runs out of steps again and again, and they cost more than all the rest.
DEAR = {10, 16}


def check(promise, stories, story=Story, without=()):
    for seed in (each for each in range(int(stories * EFFORT)) if each not in without):
        run = play(seed, promise, story)
        if run.complaints:
            pytest.fail(f"story {seed}:\n{report(run)}", pytrace=False)


def test_a_dry_run_lists_exactly_the_moves_that_the_command_starts():
    check(DryRuns, 15, without={max(DEAR)})
    check(DryRuns, 10, ChangeStory)


def test_an_explanation_agrees_with_the_next_choice():
    check(Explanations, 20, without=DEAR)


def test_spelling_out_a_default_is_no_change():
    check(Defaults, 10, without=DEAR)
