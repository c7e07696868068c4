"""Model-written scenarios with the answers that the contract requires."""

import pytest

from tests import CHECKOUT
from tests.support.scenario import check_case

CASES = sorted((CHECKOUT / "tests/engine/cases").rglob("*.case"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_case(path):
    check_case(path.read_text(encoding="utf-8"))


def test_every_folder_has_cases():
    assert {path.parent.name for path in CASES} == {
        "basics",
        "constraints",
        "durability",
        "lifecycle",
        "moves",
        "operating",
        "packing",
        "safe-change",
        "sharing",
    }


def test_a_wrong_answer_fails_its_case():
    with pytest.raises(AssertionError, match="rejected"):
        check_case(
            '{"type": "workload.place", "id": "a", "workload": "w"}\n=> {"outcome": "placed"}'
        )
