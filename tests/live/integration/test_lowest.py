"""The daemon on the lowest version of each dependency that pyproject.toml allows."""

import re
import subprocess
import sys
import tomllib

import pytest

from tests import CHECKOUT
from tests.support import DaemonProcess, heartbeat, place, wait_until

pytestmark = pytest.mark.lowest


def lowest_versions():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    return [
        "==".join(re.fullmatch(r"(.+?)>=([\d.]+)(?:,<[\d.]+)?", each).groups())
        for each in project["dependencies"]
    ]


def test_a_daemon_starts_mends_a_topic_decides_and_serves(cell, tmp_path, monkeypatch):
    python = tmp_path / "venv/bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet"]
    monkeypatch.delenv("PYTHONPATH", raising=False)
    subprocess.run([*install, "--no-compile", CHECKOUT, *lowest_versions()], check=True)
    monkeypatch.setattr(DaemonProcess, "python", python)

    cell.create_topics()
    cell.configure("risks", {"cleanup.policy": "delete"})
    daemon = cell.start_leader()
    cell.register(daemon, heartbeat("only"))
    assert cell.decide(place("web"))["outcome"] == "placed"
    wait_until(lambda: cell.settings_of("risks")["cleanup.policy"] == "compact", "compaction")
    assert daemon.metric("placerd_failures_total") == 0
    assert daemon.terminate() == 0
