"""The sample configuration, as amtool reads it."""

import subprocess

import pytest

from tests.live.alerts.support import SAMPLE
from tests.support.debian import debian_program


def amtool(*arguments):
    command = [debian_program("amtool", "prometheus-alertmanager"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_sample_is_valid():
    assert "1 inhibit rules" in amtool("check-config", SAMPLE)


@pytest.mark.parametrize(
    ("labels", "receiver"),
    [
        ("team=shop level=critical", "shop-pager"),
        ("team=shop level=warn", "shop-chat"),
        ("team=shop level=info", "nobody"),
        ("team=data level=critical", "data-pager"),
        ("team=data level=warn", "data-chat"),
        ("team=unlisted level=critical", "platform-pager"),
        ("kind=zone_offline level=critical", "platform-pager"),
        ("kind=zone_offline level=info", "nobody"),
        ("kind=moves_paused level=info", "nobody"),
        ("kind=handover_stuck team=shop level=warn", "shop-chat"),
        ("kind=rollout_stalled team=shop level=warn", "shop-chat"),
        ("kind=quorum_in_one_zone team=data level=warn", "data-chat"),
        ("kind=node_flapping level=warn", "platform-chat"),
        ("kind=spread_skewed level=warn", "platform-chat"),
        ("kind=node_offline level=warn", "platform-chat"),
        ("kind=node_offline level=info", "nobody"),
        ("alertname=PlacerdDeadMansSwitch level=info", "dead-mans-switch"),
        ("alertname=FromPrometheus level=critical", "platform-pager"),
    ],
)
def test_the_sample_routes_by_team_and_level(labels, receiver):
    test = ["config", "routes", "test", f"--config.file={SAMPLE}", "cell=main"]
    assert amtool(*test, *labels.split()).split() == [receiver]
