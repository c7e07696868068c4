"""From risks to what each member is sent, with no server."""

from datetime import UTC, datetime, timedelta

import pytest

from placerd.core.risks.kinds import LEVELS
from placerd_consumers.alerts import Translator
from placerd_consumers.alerts.ledger import Ledger
from placerd_consumers.alerts.translation import Risk
from tests.live.alerts.support import risk

NOW = datetime.now(UTC)
LATER = NOW + timedelta(hours=1)
ZONE = {"key": "zone_offline/eu/a", "kind": "zone_offline", "level": "critical", "zone": "eu/a"}


def translated(record, chosen=("team",)):
    return Translator("eu", chosen, "https://wiki.invalid/runbook#top").alert(Risk(**record))


def fed(ledger, *records):
    for record in records:
        ledger.record(Risk(**record), translated(record))
    return ledger


def summary(alerts):
    return [(dict(a.labels)["subject"], dict(a.labels)["level"], not a.ended) for a in alerts]


def test_an_alert_carries_our_labels_the_chosen_ones_the_message_and_a_link():
    labels = {"team": "shop", "level": "gold", "app.io/tier": "1", "9s": "4", "x": "y", "owner": ""}
    record = risk("web", zone="eu/a", node="a1", labels=labels | {"__name__": "n"})
    chosen = ["team", "level", "app.io/tier", "9s", "__name__", "owner", "absent"]
    posted = translated(record, chosen).posted(NOW)
    assert posted["labels"] == {
        "alertname": "PlacerdReplicasMissing",
        "kind": "replicas_missing",
        "level": "warn",
        "cell": "eu",
        "subject": "web",
        "zone": "eu/a",
        "workload": "web",
        "team": "shop",
        "label_level": "gold",
        "app_io_tier": "1",
        "label_9s": "4",
        "label___name__": "n",
    }
    assert posted["annotations"] == {
        "summary": "web has 1 of 2 replicas online.",
        "runbook_url": "https://wiki.invalid/runbook#replicas_missing",
    }
    assert posted["endsAt"] == NOW + timedelta(minutes=15)


def test_a_quota_is_a_subject_that_reaches_its_team_and_stands_for_no_other_alert():
    fields = {"key": "quota_exceeded/shop/gpus", "kind": "quota_exceeded", "quota": "shop/gpus"}
    alert = translated(risk("", labels={"team": "shop"}) | fields | {"workload": None})
    labels = dict(alert.labels)
    assert (labels["subject"], labels["quota"], labels["team"]) == (
        "shop/gpus",
        "shop/gpus",
        "shop",
    )
    assert not alert.inhibits


def test_a_chosen_label_cannot_fill_a_name_of_ours_that_the_risk_leaves_out():
    labels = dict(translated(risk("web", labels={"zone": "a"}), ["zone"]).labels)
    assert ("zone" in labels, labels["label_zone"]) == (False, "a")


def test_control_and_direction_characters_are_spelt_out():
    record = risk("web", zone="a\u202eb", labels={"team": "né\x1b[2J"}, message="one\ntwo")
    posted = translated(record, ["team"]).posted(NOW)
    assert (posted["labels"]["zone"], posted["labels"]["team"]) == (r"a\u202eb", r"né\x1b[2J")
    assert posted["annotations"]["summary"] == r"one\ntwo"


def test_every_kind_has_its_own_alert_name():
    names = {dict(translated(risk("web", kind=kind)).labels)["alertname"] for kind in LEVELS}
    assert len(names) == len(LEVELS)


@pytest.mark.parametrize("ended", [None, LATER, NOW - timedelta(hours=1)])
def test_an_alert_never_ends_before_it_starts_whatever_the_clocks_say(ended):
    posted = translated(risk("web", since=LATER))._replace(ended=ended).posted(NOW)
    assert posted["startsAt"] <= min(NOW, posted["endsAt"])
    assert (posted["endsAt"] > NOW) == (ended is None)


def test_a_change_of_level_ends_the_old_alert_and_a_change_back_revives_it():
    ledger = fed(Ledger(), risk("db"), risk("web"))
    delivered = ledger.version
    fed(ledger, risk("web", level="critical"))
    assert summary(ledger.changes(delivered)) == [("web", "critical", True), ("web", "warn", False)]
    fed(ledger, risk("web"))
    assert summary(ledger.changes(delivered)) == [("web", "warn", True), ("web", "critical", False)]


def test_a_repeated_record_does_not_revive_a_resolved_risk():
    firing = risk("web")
    ledger = fed(Ledger(), firing, risk("web", "resolved"), firing)
    assert summary(ledger.changes(0)) == [("web", "warn", False)]


def test_a_zone_starts_before_other_alerts_and_ends_after_them():
    ledger = fed(Ledger(), risk("web"), risk(None, **ZONE), risk("db"))
    assert summary(ledger.everything(0, NOW))[0] == ("eu/a", "critical", True)
    fed(ledger, risk("web", "resolved"), risk(None, "resolved", **ZONE), risk("db", "resolved"))
    assert summary(ledger.everything(0, NOW))[-1] == ("eu/a", "critical", False)


def test_a_resolution_is_kept_for_five_minutes_and_until_every_member_has_it():
    ledger = fed(Ledger(), risk("web"), risk("web", "resolved"))
    ledger.prune(ledger.version, NOW)
    assert summary(ledger.everything(ledger.version, NOW)) == [("web", "warn", False)]
    ledger.prune(0, LATER)
    assert summary(ledger.everything(0, LATER)) == [("web", "warn", False)]
    assert ledger.everything(ledger.version, LATER) == []
    ledger.prune(ledger.version, LATER)
    assert ledger.everything(0, LATER) == []


def test_an_outage_holds_one_entry_for_a_flapping_risk_and_a_capped_number_of_resolutions():
    flaps = (risk("web", state) for state in ["resolved", "firing"] * 100)
    ledger = fed(Ledger(most_ended=3), *flaps)
    assert summary(ledger.changes(0)) == [("web", "warn", True)]
    fed(ledger, *(risk(f"job-{number}", "resolved") for number in range(50)))
    assert {name for name, *_ in summary(ledger.changes(0))} == {
        "web",
        "job-47",
        "job-48",
        "job-49",
    }


def test_reading_the_topic_anew_ends_the_alerts_that_it_no_longer_holds():
    ledger = fed(Ledger(), risk("gone"), risk("web"))
    delivered = ledger.version
    ledger.adopt(fed(Ledger(), risk("web", level="critical", seq=0)), NOW)
    expected = {("gone", "warn", False), ("web", "warn", False), ("web", "critical", True)}
    assert set(summary(ledger.changes(delivered))) == expected
    assert fed(ledger, risk("web", "resolved", seq=1)).firing == 0
