"""The command line. Commands import what they need when they run, so that --help is instant."""

from collections.abc import Callable

import typer

from placerd.cli.agent import agent
from placerd.cli.alerts import alerts
from placerd.cli.bench import bench
from placerd.cli.demo import demo
from placerd.cli.dev import dev
from placerd.cli.example import example
from placerd.cli.help import Command, Group
from placerd.cli.importing import import_files
from placerd.cli.operate import (
    apply,
    change,
    drain,
    history,
    look,
    maintain,
    rebalance,
    rollout,
    rules,
    sharing,
    sync,
    understand,
    what_if,
)
from placerd.cli.operate.command import command
from placerd.cli.recovery import backup, recover, restore
from placerd.cli.replay import replay
from placerd.cli.run import run
from placerd.cli.schema import schema

app = typer.Typer(
    name="placerd",
    cls=Group,
    no_args_is_help=True,
    epilog="Example: placerd example | placerd explain db --from -",
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _add(group: str, function: Callable[..., None], example: str, to: typer.Typer = app) -> None:
    """The command's name is the example's first word after `placerd`, or after its group's name."""
    name = example.split()[to is not app]
    epilog = f"Example: placerd {example}"
    to.command(name, cls=Command, rich_help_panel=group, epilog=epilog)(function)


_add("Look", command(look.status), "status")
_add("Look", command(look.nodes), "nodes --label disk=ssd --pattern 'gpu-*'")
_add("Look", command(look.gpus), "gpus --label zone=a")
_add("Look", command(look.workloads), "workloads --node vm-1")
_add("Look", command(sharing.queue), "queue")
_add("Look", command(sharing.usage), "usage --by team")
_add("Look", command(look.domains), "domains --from fleet.yaml")
_add("Look", command(look.risks), "risks --json")
_add("Look", command(look.watch), "watch --workload web")
_add("Look", command(look.dead_letters), "dead-letters --last 3")
_add("Understand", command(understand.explain), "explain db --node vm-1")
_add("Understand", command(history.history), "history web")
_add("Understand", command(what_if.simulate), "simulate --cpu 4 --memory 16Gi")
_add("Understand", command(what_if.fail), "fail --zone eu-west-1/a")
_add("Change", command(change.place), "place web --replicas 3 --cpu 500m --memory 1Gi")
_add("Change", command(change.scale), "scale web 5")
_add("Change", command(change.move), "move db 0 --to vm-2")
_add("Change", command(rollout.restart), "restart web --reason 'new certificate'")
_add("Change", command(rollout.promote), "promote web")
_add("Change", command(rollout.revert), "revert web")
_add("Change", command(change.release), "release web")
_add("Change", command(maintain.cordon), "cordon --label rack=r1")
_add("Change", command(maintain.uncordon), "uncordon vm-1")
_add("Change", command(drain.drain), "drain vm-1 --dry-run")
_add("Change", command(maintain.remove_node), "remove-node vm-1 --retire")
_add("Change", command(rebalance.rebalance), "rebalance web")
_add("Change", command(apply.apply), "apply -f fleet.yaml --dry-run")
_add("Change", command(sync.sync), "sync cell/ --set-name shop --prune")
_add("Understand", command(sync.diff), "diff cell/ --set-name shop")
_add("Look", command(sync.export), "export --out cell/")
_add("Files", import_files, "import ceph cluster.yaml | placerd replay -")
_add("Files", replay, "replay events.jsonl")
_add("Files", example, "example | placerd explain db --from -")
_add("Files", schema, "schema workload.place")
_add("Try", demo, "demo")
_add("Try", dev, "dev")
_add("Try", bench, "bench")
_add("Run", run, "run --kafka kafka-1:9092 --redis redis://redis-1")
_add("Run", agent, "agent --label zone=a")
_add("Run", alerts, "alerts --alertmanagers http://127.0.0.1:9093")
_add("Run", backup, "backup main.backup")
_add("Run", restore, "restore main.backup")
_add("Run", recover, "recover")

_rules = typer.Typer(
    cls=Group, no_args_is_help=True, epilog="Example: placerd rules check rules.yaml"
)
_add("Commands", rules.check, "rules check rules.yaml", to=_rules)
app.add_typer(_rules, name="rules", help="Check rules for conflicts.", rich_help_panel="Files")

_rollout = typer.Typer(
    cls=Group, no_args_is_help=True, epilog="Example: placerd rollout status web"
)
_add("Commands", command(rollout.status, "rollout status"), "rollout status web", to=_rollout)
app.add_typer(_rollout, name="rollout", help="Follow a rollout.", rich_help_panel="Look")

_PUT = "quota put vision --selector team=vision --limit gpu=16 --guarantee gpu=8"
_quota = typer.Typer(cls=Group, no_args_is_help=True, epilog=f"Example: placerd {_PUT}")
_add("Commands", command(sharing.put, "quota put"), _PUT, to=_quota)
_add("Commands", command(sharing.delete, "quota delete"), "quota delete vision", to=_quota)
app.add_typer(_quota, name="quota", help="Set or remove a quota.", rich_help_panel="Change")


@app.callback()
def _placerd() -> None:
    """Place workloads on nodes, and explain every decision."""


def main() -> None:
    app(prog_name="placerd")
