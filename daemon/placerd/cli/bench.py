"""`placerd bench`: how fast this machine decides."""

from enum import StrEnum
from typing import Annotated

import typer


class Scenario(StrEnum):
    mixes = "mixes"
    fullness = "fullness"
    reports = "reports"
    rollouts = "rollouts"
    assignments = "assignments"
    preemption = "preemption"
    quotas = "quotas"
    queues = "queues"
    gangs = "gangs"
    lookups = "lookups"
    outage = "outage"
    takeover = "takeover"
    large = "large"
    soak = "soak"


def bench(
    scenarios: Annotated[
        list[Scenario] | None,
        typer.Argument(
            metavar="SCENARIO",
            case_sensitive=False,
            help=f"Any of {', '.join(Scenario)}.",
            show_default="mixes",
        ),
    ] = None,
    nodes: Annotated[
        int, typer.Option(metavar="N", min=45, max=20_000, help="The fleet's size.")
    ] = 5000,
    soak_s: Annotated[
        float, typer.Option(metavar="SECONDS", min=1, help="How long `soak` churns.")
    ] = 600,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Measure decisions from topic to topic, on Kafka and Redis of its own, and audit them.

    Try: placerd bench mixes fullness --nodes 1000
    """
    import json
    from functools import partial

    from rich.console import Console
    from rich.table import Table

    from placerd.bench.audit import AuditFailed
    from placerd.bench.suite import SCENARIOS, measure, rows
    from placerd.local import LocalError
    from placerd.local.process import interrupt_on_signals

    interrupt_on_signals()
    chosen = [SCENARIOS[name] for name in scenarios or [Scenario.mixes]]
    try:
        figures = measure(chosen, nodes, partial(typer.echo, err=True), soak_s)
    except (AuditFailed, LocalError) as error:
        typer.echo(f"placerd bench: {error}", err=True)
        raise typer.Exit(1) from None
    if as_json:
        typer.echo(json.dumps(figures))
        return
    table = Table(f"{nodes:,} nodes, audited", "", "", box=None, pad_edge=False)
    for row in rows(figures):
        table.add_row(*row)
    Console().print(table)
