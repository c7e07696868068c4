"""`placerd drain`."""

from typing import Annotated

import typer

from placerd.cli.operate import flags
from placerd.cli.operate.change import acknowledge, answer_to, require_servers
from placerd.cli.operate.draining import Drained, Follower
from placerd.cli.operate.errors import REFUSED
from placerd.cli.operate.picking import pick
from placerd.cli.operate.signature import Signature
from placerd.cli.operate.sources import Source
from placerd.cli.operate.views import decisions
from placerd.cli.screen import Json, Screen


async def drain(
    source: Source,
    screen: Screen,
    by: Signature,
    nodes: flags.Nodes = None,
    zone: flags.Zones = None,
    label: flags.NodeLabels = None,
    pattern: flags.Pattern = None,
    in_place: Annotated[
        bool, typer.Option("--in-place", help="For a reboot: stop pinned and unmovable replicas.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Ignore budgets.")] = False,
    max_moves: Annotated[int, typer.Option(metavar="N", help="The most handovers at once.")] = 2,
    detach: Annotated[bool, typer.Option("--detach", help="Start it, and do not follow.")] = False,
    deadline: flags.Deadline = None,
    dry_run: flags.DryRun = False,
) -> int:
    """Empty nodes: show the plan, then follow it to the end."""
    require_servers(source, dry_run)
    picked = await pick(source, nodes, zone, label, pattern)
    event = by.on({"type": "node.drain", "max_moves": max_moves} | picked.fields)
    event |= {"in_place": in_place or None, "force": force or None}
    subject = f"drain {picked.typed}"
    plan = await answer_to(source, event, dry_run=True)
    if "error" in plan:
        return acknowledge(screen, plan, subject)
    names = plan["nodes"]
    if plan.get("more_nodes"):
        found = await source.ask("query.nodes", brief=True, **picked.fields)
        names = [each["node"] for each in found["nodes"]]
    drained = Drained(source, names, picked.typed, in_place, force)
    listing = await drained.listing()
    plan |= await _rest_of(plan, source, drained, listing)
    screen.show(plan, decisions.drain_plan)
    if dry_run:
        for line in await drained.spent_budgets(listing) if "held" in plan else ():
            screen.say(line)
        return REFUSED if plan["stuck"] else 0
    screen.say()
    if "node" not in event:  # exactly the nodes that were shown, and that are followed
        event |= {"nodes": names, "selector": None, "pattern": None}
    status = acknowledge(screen, await answer_to(source, event, dry_run=False), subject)
    if not (status or detach):
        await Follower(drained, screen, listing).run(deadline)
    return status


def _key(replica: Json) -> tuple[str, int]:
    return replica["workload"], replica["replica"]


async def _rest_of(plan: Json, source: Source, drained: Drained, listing: Json) -> Json:
    """The plan lists only the steps that start at once; a rehearsed loss tells of the rest."""
    steps = [*plan["moves"], *plan.get("stopped", ())]
    settled = set(map(_key, steps))
    to_stop: set[tuple[str, int]] = set()
    for each in listing["workloads"]:
        for placement in each["placements"]:
            if drained.stops(each["spec"], placement):
                (settled if "stopped" in placement else to_stop).add(_key(each | placement))
    displaced = (await source.ask("query.fail", nodes=drained.names))["placed"]
    staying = [d for d in displaced if _key(d) not in settled]
    stuck = [d for d in staying if "unplaced" in d and _key(d) not in to_stop]
    unlisted = plan.get("more_moves", 0) + plan.get("more_stopped", 0)
    rest = {"stuck": stuck, "later": max(0, len(staying) - len(stuck) - unlisted)}
    only = {"node": drained.names[0]} if len(drained.names) == 1 else {}
    return rest | only | {"nodes": drained.names}
