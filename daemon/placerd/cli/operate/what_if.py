"""Commands that rehearse, and change nothing."""

from functools import partial
from typing import Annotated

import typer

from placerd.cli.operate import flags
from placerd.cli.operate.errors import BAD_INPUT, REFUSED, Failure
from placerd.cli.operate.picking import domain, require_nodes
from placerd.cli.operate.sources import Source
from placerd.cli.operate.views import what_if
from placerd.cli.screen import Screen

_MOST_REPLICAS = 10_000


async def simulate(
    source: Source,
    screen: Screen,
    count: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Workloads to try.", show_default="until full"),
    ] = None,
    replicas: flags.Replicas = "1",
    cpu: flags.Cpu = None,
    memory: flags.Memory = None,
    disk: flags.Disk = None,
    gpu: flags.Gpu = None,
    gpu_model: flags.GpuModels = None,
    gpu_memory: flags.GpuMemory = None,
    needs: flags.Needs = None,
    selector: flags.Selector = None,
    pattern: flags.Pattern = None,
    labels: flags.OwnLabels = None,
    spread: flags.Spread = None,
) -> int:
    """Say how many more workloads of a shape fit, and where."""
    basic, card = (cpu, memory, disk, gpu), (gpu_model, gpu_memory)
    spec = flags.spec_of(screen, replicas, basic, card, needs, selector, pattern, labels, spread)
    if count is None and not spec.keys() & {"needs", "gpu"}:
        raise Failure(BAD_INPUT, "say what each needs, such as --cpu 2 --memory 4Gi")
    each = spec["replicas"] if isinstance(spec["replicas"], int) else _MOST_REPLICAS
    screen.progress("simulating")
    tries = count or max(1, _MOST_REPLICAS // max(1, each))
    answer = await source.ask("query.simulate", count=tries, **spec)
    screen.show(answer, partial(what_if.simulation, is_open_ended=count is None))
    return REFUSED if answer["unplaced"] >= (1 if count else tries) else 0


def _lost(what: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="NAME", help=f"Lose this {what}.")
    return option


async def fail(
    source: Source,
    screen: Screen,
    zone: Annotated[list[str] | None, _lost("zone, as a or eu-west-1/a")] = None,
    region: Annotated[list[str] | None, _lost("region")] = None,
    provider: Annotated[list[str] | None, _lost("provider")] = None,
    node: Annotated[list[str] | None, _lost("node")] = None,
) -> int:
    """Rehearse a loss. Exits with 1 if a replica would be stranded."""
    if not (zone or region or provider or node):
        raise Failure(BAD_INPUT, "say what is lost, with --zone, --region, --provider or --node")
    lost = set(node or ())
    await require_nodes(source, lost)
    domains = await source.ask("query.domains")
    for kind, names in (("zone", zone), ("region", region), ("provider", provider)):
        for name in names or ():
            lost.update(domain(kind, name, domains[f"{kind}s"])["node_ids"])
    screen.progress("rehearsing the loss")
    answer = await source.ask("query.fail", nodes=sorted(lost))
    screen.show(answer, what_if.loss)
    return REFUSED if answer["unplaced"] else 0
