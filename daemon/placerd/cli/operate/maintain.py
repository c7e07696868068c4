"""Commands that close, open and forget nodes."""

from typing import Annotated

import typer

from placerd.cli.operate import flags
from placerd.cli.operate.change import acknowledge, answer_to
from placerd.cli.operate.command import Work
from placerd.cli.operate.picking import pick
from placerd.cli.operate.signature import Signature
from placerd.cli.operate.sources import Source
from placerd.cli.screen import Screen


def _switch(verb: str, summary: str) -> Work:
    async def switch(
        source: Source,
        screen: Screen,
        by: Signature,
        nodes: flags.Nodes = None,
        zone: flags.Zones = None,
        label: flags.NodeLabels = None,
        pattern: flags.Pattern = None,
        dry_run: flags.DryRun = False,
    ) -> int:
        picked = await pick(source, nodes, zone, label, pattern)
        answer = await answer_to(source, by.on({"type": f"node.{verb}"} | picked.fields), dry_run)
        return acknowledge(screen, answer, f"{verb} {picked.typed}")

    switch.__name__, switch.__doc__ = verb, summary
    return switch


cordon = _switch("cordon", "Keep new replicas off nodes.")
uncordon = _switch("uncordon", "End a cordon, a drain or the hold on a flapping node.")


async def remove_node(
    source: Source,
    screen: Screen,
    by: Signature,
    node: flags.Node,
    retire: Annotated[
        bool, typer.Option("--retire", help="If it reports again, it comes back cordoned.")
    ] = False,
    dry_run: flags.DryRun = False,
) -> int:
    """Forget an empty node."""
    event = {"type": "node.remove", "node": node, "retire": retire or None}
    return acknowledge(screen, await answer_to(source, by.on(event), dry_run), f"remove {node}")
