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


@pytest.fixture(scope="module")
def shared_venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return folder


@pytest.fixture
def venv(shared_venv):
    """Without placerd. The first install brings its dependencies, and the next finds them."""
    yield shared_venv
    subprocess.run([*PIP, "--python", shared_venv, "uninstall", "--yes", "placerd"], check=True)


@pytest.mark.install
@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_an_install_runs_the_demo_and_the_example_outside_the_checkout(source, venv, tmp_path):
    path = os.pathsep.join([str(venv / "bin"), *os.get_exec_path()])
    environment = os.environ | {"PATH": path, "PYTHONPATH": "", "COLUMNS": "80"}

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    pins = CHECKOUT / ".ci" / "pins.txt"
    wanted = f"placerd[local] @ {source(tmp_path)}"
    run(*PIP, "--python", venv, "install", "--no-compile", "-c", pins, wanted)
    assert run("sh", "-c", "command -v placerd").startswith(str(venv))
    assert list(venv.glob("lib/*/site-packages/placerd/console/vendor/preact.LICENSE"))
    if source is from_git:  # pip builds the same wheel from it
        assert_story_told(run("placerd", "demo"))
    assert '"outcome":"placed"' in run("sh", "-c", "placerd example | placerd replay -")
