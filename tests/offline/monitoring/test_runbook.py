import re

from placerd.core.risks.kinds import LEVELS
from tests import CHECKOUT
from tests.support.prometheus import alert_rules


def test_the_runbook_has_an_action_for_each_alert_and_risk_and_for_nothing_else():
    page = (CHECKOUT / "docs/runbook.md").read_text()
    entries = dict(re.findall(r"^### (\w+)\n(.*?)(?=^#|\Z)", page, re.MULTILINE | re.DOTALL))
    assert set(entries) == {*alert_rules(), *LEVELS}
    assert [name for name, text in entries.items() if "**What to do.**" not in text] == []


def test_each_alert_links_to_its_own_entry():
    for name, rule in alert_rules().items():
        assert rule["annotations"]["runbook_url"] == f"docs/runbook.md#{name.lower()}"
