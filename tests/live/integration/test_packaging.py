"""placerd as a user gets it. The installs take the last commit, not the work tree."""

import os
import subprocess
import sys

import pytest

from tests import CHECKOUT
from tests.live.integration.test_demo import assert_story_told

PIP = (sys.executable, "-m", "pip", "--quiet")
HEAVY = {"aiohttp", "aiokafka", "asyncio", "numpy", "pydantic", "rattler", "redis", "structlog"}


def test_help_lists_the_commands_and_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "placerd", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert "typer" in loaded and not loaded & HEAVY
    assert {"demo", "dev", "example", "replay", "run"} <= set(shown.stdout.split())


def from_git(_folder):
    return CHECKOUT.as_uri().replace("file://", "git+file://localhost")  # older pips want a host


def from_wheel(folder):
    subprocess.run([*PIP, "wheel", "--no-deps", "-w", folder, from_git(folder)], check=True)
    [wheel] = folder.glob("placerd-*.whl")
    return wheel.as_uri()


@pytest.mark.install
@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_an_install_runs_the_demo_and_the_example_outside_the_checkout(source, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    path = os.pathsep.join([str(tmp_path / "venv" / "bin"), *os.get_exec_path()])
    environment = os.environ | {"PATH": path, "PYTHONPATH": "", "COLUMNS": "80"}

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    pins = CHECKOUT / ".ci" / "pins.txt"
    run("pip", "install", "--no-compile", "-c", pins, f"placerd[local] @ {source(tmp_path)}")
    assert run("sh", "-c", "command -v placerd").startswith(str(tmp_path))
    assert list(tmp_path.glob("venv/lib/*/site-packages/placerd/console/vendor/preact.LICENSE"))
    assert_story_told(run("placerd", "demo"))
    assert '"outcome":"placed"' in run("sh", "-c", "placerd example | placerd replay -")
