"""The flags of `place` that say how a workload gets room on a full fleet, and keeps it."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import typer

from placerd.cli.operate import flags
from placerd.cli.operate.errors import BAD_INPUT, Failure
from placerd.cli.screen import Json

_sharing = partial(typer.Option, rich_help_panel="Sharing the fleet")


@dataclass(frozen=True)
class Claim:
    priority: Annotated[int | None, _sharing(metavar="N", help="Higher gets room first.")] = None
    preempt: Annotated[
        bool, _sharing("--preempt", help="If there is no room, evict lower priorities.")
    ] = False
    not_preemptible: Annotated[
        bool, _sharing("--not-preemptible", help="Never evict its replicas.")
    ] = False
    reserve: Annotated[
        bool, _sharing("--reserve", help="With --wait: hold room as it comes free.")
    ] = False
    run_for: Annotated[
        float | None, _sharing(metavar="SECONDS", help="Release it this long after it is placed.")
    ] = None
    gang: Annotated[bool, _sharing("--gang", help="Keep it all or nothing for life.")] = False
    within: Annotated[
        str | None, _sharing(metavar="TOPOLOGY", help="All in one zone, or one value of a label.")
    ] = None
    role: Annotated[
        list[str] | None,
        _sharing(metavar="NAME:N:NEEDS", help="Replicas of one kind, as worker:3:cpu=4,gpu=8."),
    ] = None

    def fields(self) -> Json:
        if not math.isfinite(self.run_for or 0):
            raise Failure(BAD_INPUT, "--run-for must be a number of seconds")
        return {
            "priority": self.priority,
            "preempt": self.preempt or None,
            "preemptible": False if self.not_preemptible else None,
            "reserve": self.reserve or None,
            "run_s": self.run_for,
            "gang": self.gang or None,
            "within": self.within,
            "roles": [*map(_role, self.role or ())] or None,
        }


def _role(text: str) -> Json:
    name, count, needs, *_ = *text.split(":", 2), "", ""
    replicas = flags.count_of(count or "1")
    if not isinstance(replicas, int):
        raise Failure(
            BAD_INPUT, f"--role takes NAME:N:NEEDS, as worker:3:cpu=4,gpu=8; not {text!r}"
        )
    pairs = flags.pairs("--role", filter(None, map(str.strip, needs.split(","))))
    return {"name": name, "replicas": replicas, "needs": pairs}
