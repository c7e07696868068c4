"""Flags that several commands share."""

from collections.abc import Iterable
from functools import partial
from typing import Annotated, Any

import typer

from placerd.cli.operate.errors import BAD_INPUT, Failure
from placerd.cli.screen import Screen

Node = Annotated[str, typer.Argument(metavar="NODE", help="A node's name.")]
Nodes = Annotated[list[str] | None, typer.Argument(metavar="NODE", help="Nodes' names.")]
Zones = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="The nodes of a zone, as a or eu-west-1/a.")
]
NodeLabels = Annotated[
    list[str] | None, typer.Option(metavar="KEY=VALUE", help="Only nodes with this label.")
]
Deadline = Annotated[
    float | None, typer.Option(min=0, metavar="SECONDS", help="Stop following after this long.")
]
Workload = Annotated[str, typer.Argument(metavar="WORKLOAD", help="A workload's name.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the result, and change nothing.")]
RequestId = Annotated[
    str | None, typer.Option("--id", metavar="ID", help="Makes it safe to repeat the command.")
]
ShowData = Annotated[bool, typer.Option("--show-data", help="Do not hide workloads' data.")]
Owner = Annotated[str | None, typer.Option(metavar="NAME", help="Whose workload it is.")]
TakeOver = Annotated[
    bool, typer.Option("--take-over", help="Act whoever owns it, and give it to --owner.")
]
Pattern = Annotated[
    str | None, typer.Option(metavar="GLOB", help="Only nodes whose whole name matches.")
]
OnlyNode = Annotated[str | None, typer.Option(metavar="NAME", help="Only what is on this node.")]

Replicas = Annotated[str, typer.Option(metavar="N|all", help="How many; all is one on each node.")]
Cpu = Annotated[str | None, typer.Option(metavar="CORES", help="For each replica, as 2 or 500m.")]
Memory = Annotated[str | None, typer.Option(metavar="SIZE", help="For each replica, as 4Gi.")]
Disk = Annotated[str | None, typer.Option(metavar="SIZE", help="For each replica, as 100Gi.")]
Gpu = Annotated[
    str | None, typer.Option(metavar="N", help="For each replica: whole cards, or a share as 0.25.")
]
GpuModels = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="A model of card that it may use.")
]
GpuMemory = Annotated[
    str | None,
    typer.Option(metavar="SIZE", help="So much of one card; with --gpu, the least a card has."),
]
Needs = Annotated[
    list[str] | None, typer.Option("--need", metavar="NAME=N", help="Another resource, as fpga=1.")
]
Selector = Annotated[
    list[str] | None, typer.Option(metavar="KEY=VALUE", help="A label that its nodes must have.")
]
OwnLabels = Annotated[
    list[str] | None, typer.Option("--label", metavar="KEY=VALUE", help="A label of the workload.")
]
Spread = Annotated[
    list[str] | None,
    typer.Option(metavar="TOPOLOGY", help="Keep replicas even over zone, node or a label."),
]

_changing = partial(typer.Option, rich_help_panel="Changing it safely")
MaxUnavailable = Annotated[
    str | None, _changing(metavar="N|P%", help="Its budget: the most that may be down at once.")
]
MaxSurge = Annotated[
    int | None, _changing(metavar="N", help="Start this many on other nodes before stopping any.")
]
Canary = Annotated[int | None, _changing(metavar="N", help="Pause after this many are updated.")]
RolloutDeadline = Annotated[
    float | None, _changing(metavar="SECONDS", help="Halt if none has started for this long.")
]
AutoRevert = Annotated[bool, _changing("--auto-revert", help="Revert a rollout that halts.")]


def count_of(text: str) -> object:
    """A number, or else the text, which may be a word such as `all` or a share."""
    from placerd.model.quantities import as_whole

    return int(text) if text.isdecimal() and len(text) < 10 else as_whole(text)


def pairs(flag: str, given: Iterable[str] | None) -> dict[str, str]:
    found: dict[str, str] = {}
    for each in given or ():
        key, equals, value = each.partition("=")
        if not (key and equals) or ("," in value and "=" in value):
            raise Failure(BAD_INPUT, f"{flag} takes one KEY=VALUE each time, not {each!r}")
        if found.setdefault(key, value) != value:
            raise Failure(BAD_INPUT, f"{flag} gives {key!r} two values")
    return found


def _card_ask(models: list[str] | None, memory: str | None) -> dict[str, object]:
    if any("," in model for model in models or ()):
        raise Failure(BAD_INPUT, "--gpu-model takes one model each time")
    ask = {"models": models or None, "memory": memory}
    return {name: value for name, value in ask.items() if value is not None}


def spec_of(
    screen: Screen,
    replicas: str,
    basic: tuple[str | None, str | None, str | None, str | None],
    card: tuple[list[str] | None, str | None],
    needs: list[str] | None,
    selector: list[str] | None,
    pattern: str | None,
    labels: list[str] | None,
    spread: list[str] | None,
    has_roles: bool = False,
) -> dict[str, object]:
    """A request's fields. `basic` is the cpu, memory, disk and gpu; `card` is models and memory."""
    from placerd.cli.slips import bare_sizes

    named = zip(("cpu", "memory", "disk", "gpu"), basic, strict=True)
    amounts = [f"{name}={amount}" for name, amount in named if amount is not None]
    fields: dict[str, Any] = {
        "needs": pairs("--need", [*amounts, *(needs or ())]),
        "gpu": _card_ask(*card),
        "selector": pairs("--selector", selector),
        "labels": pairs("--label", labels),
        "spread": [{"topology": topology} for topology in spread or ()],
    }
    if fields["gpu"].keys() == {"models"} and not (has_roles or "gpu" in fields["needs"]):
        raise Failure(BAD_INPUT, "--gpu-model needs an amount: give --gpu or --gpu-memory")
    for slip in bare_sizes(fields):
        screen.warn(slip)
    given = {name: value for name, value in fields.items() if value}
    return {"replicas": count_of(replicas), "pattern": pattern} | given
