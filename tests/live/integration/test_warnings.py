"""A daemon's whole life, with Python's deprecation warnings shown."""

import re

from tests.support import heartbeat, place, wait_until

SHOWN = {"PYTHONWARNINGS": "always::DeprecationWarning"}  # as an error, that of a fork is lost


def test_daemons_decide_fork_and_take_over_and_use_nothing_deprecated(cell):
    first = cell.start_leader(environment=SHOWN)
    second = cell.start(environment=SHOWN).wait_for_role("standby")
    policy = {"type": "policy.set", "id": "p", "policy": {"heartbeat_timeout_s": 0}}
    assert cell.decide(policy, "control")["outcome"] == "applied"
    cell.register(first, heartbeat("a", 4, zone="a"), heartbeat("b", 2, zone="b"))
    assert cell.decide(place("db", 3))["outcome"] == "placed"
    assert first.ask("query.simulate", needs={"cpu": 2}, count=2)["unplaced"] == 1
    assert first.terminate() == 0

    second.wait_for_role("leader")
    assert cell.decide(place("big", 3))["outcome"] == "rejected"
    wait_until(
        lambda: "zone_loss_unsurvivable/a" in {each["key"] for each in cell.outputs("risks")},
        "the survey",
    )
    assert second.metric("placerd_failures_total") == 0
    assert second.terminate() == 0
    logged = "".join(daemon.log_file.read_text() for daemon in cell.daemons)
    assert re.findall(r"/placerd(?:_consumers)?/[\w/]+\.py:\d+: DeprecationWarning.*", logged) == []
