import re
import shlex
import subprocess
import sys

import typer

from placerd.cli import app
from tests import CHECKOUT
from tests.offline.commands.support import placerd

MANUAL = (CHECKOUT / "docs" / "commands.md").read_text()


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        inner = getattr(command, "commands", {"": command})
        yield from ((f"{name} {each}".strip(), inner[each]) for each in inner)


def flags(command):
    return {flag for each in command.params for flag in each.opts if flag.startswith("--")}


def test_the_manual_gives_each_command_a_row_with_its_flags():
    shared = MANUAL[: MANUAL.index("## Look")]
    for name, command in commands():
        [row] = re.findall(rf"^\| `{name}[ `].*", MANUAL, re.MULTILINE)
        text = shared + row + (MANUAL.split("### Shapes")[1] if "(#shapes)" in row else "")
        assert flags(command) <= set(re.findall(r"--[a-z-]+", text)), name


def test_each_example_uses_only_real_flags():
    for name, command in commands():
        words = shlex.split(command.epilog.split("|")[0])
        assert " ".join(words).startswith(f"Example: placerd {name}")
        assert {word for word in words if word.startswith("--")} <= flags(command), name


def test_help_shows_the_example():
    assert "Example: placerd drain vm-1" in placerd("drain --help").stdout


def test_the_command_line_loads_nothing_heavy():
    heavy = {"aiohttp", "aiokafka", "asyncio", "numpy", "pydantic", "redis", "yaml"}
    code = f"import sys, placerd.cli; print(*{heavy} & set(sys.modules))"
    assert not subprocess.check_output([sys.executable, "-c", code]).strip()


def test_help_names_no_python_types():
    for name in ["", "rules", "rollout", *dict(commands())]:
        assert re.findall(r"<\w+[ \[>|]", placerd(f"{name} --help").stdout) == [], name
