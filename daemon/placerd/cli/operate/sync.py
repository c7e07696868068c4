"""`placerd export`, `diff` and `sync`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from placerd.cli.operate import flags
from placerd.cli.operate.errors import BAD_INPUT, Failure
from placerd.cli.operate.signature import Signature
from placerd.cli.operate.sources import Source
from placerd.cli.operate.views import words
from placerd.cli.screen import Screen
from placerd.model.wording import counted

if TYPE_CHECKING:
    from placerd.cli.operate.syncing.plan import Plan, Wishes

Paths = Annotated[
    list[str], typer.Argument(metavar="PATH", help="Files and folders; - is standard input.")
]
SetName = Annotated[
    str, typer.Option(metavar="NAME", help="Which set of files these are, in the cell's eyes.")
]
Prune = Annotated[
    bool, typer.Option("--prune", help="Remove what the set has and the files no longer do.")
]
PruneAll = Annotated[
    bool, typer.Option("--prune-all", help="Prune, even if that is the whole set.")
]
Force = Annotated[
    bool, typer.Option("--force", help="Also undo what was changed in the cell, such as a scale.")
]


async def export(
    source: Source,
    screen: Screen,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write a private file for each object.")
    ] = None,
    owner: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this owner's workloads.")
    ] = None,
) -> None:
    """Print the cell's policy, settings and workloads as files to sync."""
    from placerd.cli.operate.syncing import exporting
    from placerd.cli.operate.syncing.objects import InForce, is_job, refuse_withheld

    in_force, owner = InForce(), owner or (await source.stamp()).get("owner")
    if owner is None:
        await in_force.add_settings(source)
    await in_force.add_workloads(source, None)
    found = [each for each in in_force.objects.values() if owner in (None, each.text.get("owner"))]
    if jobs := [each.name for each in found if is_job(each.text)]:
        screen.warn(f"Jobs are left out: {words.some(jobs)}")
        found = [each for each in found if not is_job(each.text)]
    refuse_withheld([each.key for each in found if each.is_withheld])
    if not found:
        raise Failure(BAD_INPUT, f"no workload belongs to {owner}")
    if waiting := [name for name, whose in in_force.waiting.items() if owner in (None, whose)]:
        screen.warn(f"Requests that wait are left out: {words.some(waiting)}")
    if out is None:
        exporting.print_all(found, screen)
    else:
        exporting.write_all(found, out, screen.as_json)
        screen.say(f"Wrote {counted(len(found), 'file')} to {out}.")


async def diff(
    source: Source,
    screen: Screen,
    paths: Paths,
    set_name: SetName = "default",
    prune: Prune = False,
    prune_all: PruneAll = False,
    force: Force = False,
    show_data: flags.ShowData = False,
) -> int:
    """Show what a sync would change, and any drift. Exits with 1 if there is either."""
    from placerd.cli.operate.syncing.plan import Wishes
    from placerd.cli.operate.syncing.sending import preview

    wishes = Wishes(set_name, prune or prune_all, prune_all, force, show_data)
    return await preview(source, screen, await _plan(source, screen, paths, wishes, True))


async def sync(
    source: Source,
    screen: Screen,
    by: Signature,
    paths: Paths,
    set_name: SetName = "default",
    prune: Prune = False,
    prune_all: PruneAll = False,
    force: Force = False,
) -> int:
    """Send the objects whose text has changed since they were last synced."""
    from placerd.cli.operate.syncing.plan import Wishes
    from placerd.cli.operate.syncing.sending import Syncer

    if not source.is_live:
        raise Failure(BAD_INPUT, "--from only reads; use it with `placerd diff`")
    wishes = Wishes(set_name, prune or prune_all, prune_all, force)
    return await Syncer(source, screen, by).run(await _plan(source, screen, paths, wishes, force))


async def _plan(
    source: Source, screen: Screen, paths: list[str], wishes: "Wishes", finds_drift: bool
) -> "Plan":
    from placerd.cli.operate.syncing.plan import Plan
    from placerd.cli.operate.syncing.reading import ENDINGS, described
    from placerd.model.values import is_name

    if not is_name(wishes.set_name):
        raise Failure(BAD_INPUT, "--set-name must be 1 to 253 printable characters")
    if not ((wanted := described(paths, screen, wishes.prune)) or wishes.prune_all):
        where = f"in a folder, only {', '.join(ENDINGS)} files are read"
        raise Failure(BAD_INPUT, f"there are no objects in {', '.join(paths)}; {where}")
    plan = Plan(source, wishes)
    await plan.make(wanted, finds_drift)
    return plan
