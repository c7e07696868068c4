"""The command line. Commands import what they need when they run, so that --help is instant."""

import typer

from placerd.cli.agent import agent
from placerd.cli.alerts import alerts
from placerd.cli.bench import bench
from placerd.cli.demo import demo
from placerd.cli.dev import dev
from placerd.cli.example import example
from placerd.cli.importing import import_files
from placerd.cli.recovery import backup, recover, restore
from placerd.cli.replay import replay
from placerd.cli.run import run
from placerd.cli.schema import schema

app = typer.Typer(
    name="placerd",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo)
app.command()(dev)
app.command()(run)
app.command()(agent)
app.command()(alerts)
app.command()(backup)
app.command()(restore)
app.command()(recover)
app.command()(replay)
app.command("import")(import_files)
app.command()(example)
app.command()(schema)
app.command()(bench)


@app.callback()
def _placerd() -> None:
    """Place workloads on nodes, and explain every decision."""


def main() -> None:
    app(prog_name="placerd")
