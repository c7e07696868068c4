"""docs/tutorial.md, run as it is written but for the ports, and for installing, which is done."""

import os
import re
import shutil
import sys
from pathlib import Path

from placerd.local.process import Child
from placerd.local.server import HOST, free_port
from tests import CHECKOUT
from tests.support.daemon import WITHOUT_PROXIES
from tests.support.waiting import wait_until

END = "--- end of a step"


def is_refused(port):
    """A connection that waits at a server as it closes is reset, which is not an outage."""
    try:
        WITHOUT_PROXIES.open(f"http://{HOST}:{port}", timeout=60).close()
    except OSError as error:
        return isinstance(getattr(error, "reason", None), ConnectionRefusedError)
    return False


def test_the_tutorial_gives_what_it_shows_and_its_server_never_stops_answering(tmp_path):
    page = (CHECKOUT / "docs/tutorial.md").read_text()
    install, *steps = re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", page, re.S)
    assert "pip install" in install[0]
    port, ports = free_port(), [f"--{s}-port={free_port()}" for s in ("kafka", "redis", "http")]
    commands = "".join(f"{commands}echo '{END}'\n" for commands, _ in steps)
    commands = commands.replace("8080", str(port))
    commands = commands.replace("placerd dev", f"placerd dev {' '.join(ports)}")
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PLACERD_")} | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "TMPDIR": str(tmp_path),
        "no_proxy": HOST,
    }
    environment |= {k: v for k, v in os.environ.items() if k == "PLACERD_CACHE"}
    served = [number for number, (_, shown) in enumerate(steps) if shown]
    shell = Child(["bash", "-e", "-c", commands], log := tmp_path / "output", environment)
    refusals = []

    def has_ended():
        if is_refused(port) and served[0] < log.read_text().count(END) <= served[-1]:
            refusals.append(log.read_text().count(END))
        return shell.process.poll() is not None

    try:
        wait_until(has_ended, "the tutorial to end", 300)
    finally:
        shell.kill()
        print(log.read_text(), *(each.read_text()[-3000:] for each in tmp_path.glob("*/*.log")))
        for state in tmp_path.glob("*/state"):
            shutil.rmtree(state)
    assert (shell.process.returncode, refusals, len(served)) == (0, [], 3)
    for output, (_, shown) in zip(log.read_text().split(END), steps, strict=False):
        assert output.endswith(shown)
