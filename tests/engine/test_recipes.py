"""The examples in the pages on constraints give the answers that they show."""

import re

import pytest

from tests import CHECKOUT
from tests.support.scenario import check_case

DOCS = CHECKOUT / "docs"
EXAMPLE = re.compile(r"^```jsonl\n(.*?)^```", re.DOTALL | re.MULTILINE)


def sections(page):
    parts = (DOCS / page).read_text(encoding="utf-8").split("\n## ")[1:]
    return {part.partition("\n")[0]: EXAMPLE.findall(part) for part in parts}


RECIPES = sections("recipes.md")
REFERENCE = {title: found for title, found in sections("constraints.md").items() if found}


@pytest.mark.parametrize("title", RECIPES)
def test_recipe(title):
    [example] = RECIPES[title]
    check_case(example)


@pytest.mark.parametrize("title", REFERENCE)
def test_reference(title):
    for example in REFERENCE[title]:
        check_case(example)


def test_the_table_lists_every_recipe():
    page = (DOCS / "recipes.md").read_text(encoding="utf-8")
    assert re.findall(r"\]\(#(.+?)\)", page) == [t.lower().replace(" ", "-") for t in RECIPES]
