"""Three promises, over the seeded stories.

`python -m tests.tools.soak --check explain` plays many more for one of them.
"""

import pytest

from tests.support.stories.changes import ChangeStory
from tests.support.stories.promises import Defaults, DryRuns, Explanations
from tests.support.stories.shrink import report
from tests.support.stories.story import Story, play

pytestmark = pytest.mark.stories


def check(promise, stories, story=Story):
    for seed in range(stories):
        run = play(seed, promise, story)
        if run.complaints:
            pytest.fail(f"story {seed}:\n{report(run)}", pytrace=False)


def test_a_dry_run_lists_exactly_the_moves_that_the_command_starts():
    check(DryRuns, 40)
    check(DryRuns, 20, ChangeStory)


def test_an_explanation_agrees_with_the_next_choice():
    check(Explanations, 40)


def test_spelling_out_a_default_is_no_change():
    check(Defaults, 20)
