"""Commands that start, steer and follow a rollout."""

import time
from typing import Annotated

import typer

from placerd.cli.operate import flags, holdups
from placerd.cli.operate.change import acknowledge, answer_to
from placerd.cli.operate.command import Work
from placerd.cli.operate.errors import BAD_INPUT, PAUSED, REFUSED, STILL_ROLLING, Failure
from placerd.cli.operate.signature import Signature
from placerd.cli.operate.sources import Source
from placerd.cli.operate.views import decisions, words
from placerd.cli.screen import Json, Screen

_LOOK_EVERY_S = 0.5
_PROGRESS = ("workload", "revision", "available", "replicas", "missing", "rollout")


def _steering(verb: str, summary: str) -> Work:
    async def steer(
        source: Source,
        screen: Screen,
        by: Signature,
        workload: flags.Workload,
        request_id: flags.RequestId = None,
        dry_run: flags.DryRun = False,
    ) -> int:
        event = {"type": f"workload.{verb}", "id": request_id, "workload": workload}
        answer = await answer_to(source, by.on(event), dry_run)
        status = acknowledge(screen, answer, f"{verb} {workload}")
        if not (status or dry_run):
            decisions.point_to_rollout(screen, workload)
        return status

    steer.__name__, steer.__doc__ = verb, summary
    return steer


restart = _steering("restart", "Restart a workload's replicas, as fast as its budgets allow.")
promote = _steering("promote", "Resume a rollout that is paused or halted.")
revert = _steering("revert", "Roll back to the last spec that was wholly rolled out.")


async def status(
    source: Source,
    screen: Screen,
    workload: flags.Workload,
    revision: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Exit with 1 if it has another revision.")
    ] = None,
    deadline: flags.Deadline = None,
) -> int:
    """Follow a rollout. Exits with 0 if done, 1 if halted or reverted, 4 if paused, else 5."""
    return await _Follower(source, screen, workload, revision).run(
        deadline if source.is_live else 0
    )


class _Follower:
    """It asks, as a rollout can end, pause or halt without a decision."""

    def __init__(self, source: Source, screen: Screen, name: str, revision: int | None) -> None:
        self._source, self._screen, self._name, self._wanted = source, screen, name, revision
        self._shown: Json = {}
        self._highest = 0

    async def run(self, deadline_s: float | None) -> int:
        import asyncio

        started, lull = time.monotonic(), holdups.Lull(self._screen)
        while rollout := await self._look():
            is_late = deadline_s is not None and time.monotonic() - started >= deadline_s
            is_due = lull.is_due(self._shown)
            if is_late or is_due or rollout["state"] != "rolling":
                workload = await self._ask(brief=False)
                if workload["rollout"] != rollout:
                    continue
                if rollout["state"] == "halted":
                    raise Failure(REFUSED, *await self._halt(workload))
                if rollout["state"] == "paused" and await self._canaries_serve(workload):
                    for line in ("Its canaries have started.", *self._choices(workload)):
                        self._screen.say(line)
                    return PAUSED
                if is_late:
                    raise Failure(STILL_ROLLING, "it goes on", *await self._waits_for(workload))
                if is_due:
                    lull.tell(await self._waits_for(workload))
            await asyncio.sleep(_LOOK_EVERY_S)
        return 0

    async def _ask(self, brief: bool) -> Json:
        question: Json = {"workload": self._name} | ({"brief": True} if brief else {})
        found: list[Json] = (await self._source.ask("query.workloads", **question))["workloads"]
        if found:
            return found[0]
        if self._shown:
            raise Failure(REFUSED, f"{self._name} was released")
        raise Failure(BAD_INPUT, f"{self._name!r} is not placed")

    async def _look(self) -> Json | None:
        workload = await self._ask(brief=True)
        if (progress := {name: workload[name] for name in _PROGRESS}) != self._shown:
            self._shown = progress
            self._screen.show(progress, _progress)
        revision = workload["revision"]
        if self._wanted not in (None, revision):
            raise Failure(REFUSED, f"{self._name} has revision {revision}, not {self._wanted}")
        if (lost := workload.get("auto_reverted")) and self._wanted in (None, lost["revision"]):
            raise Failure(REFUSED, *self._auto_revert(workload))
        if revision < self._highest:
            raise Failure(REFUSED, f"revision {self._highest} was reverted to {revision}")
        self._highest = revision
        self._screen.progress(f"following {self._name}; Ctrl-C leaves the rollout running")
        rollout: Json | None = workload["rollout"]
        return rollout

    def _auto_revert(self, workload: Json) -> list[str]:
        lost, revision, back = workload["auto_reverted"], workload["revision"], workload["rollout"]
        lines = [f"the update to revision {lost['revision']} was reverted, as {lost['why']}"]
        if back and back["state"] == "halted":
            lines.append(f"the revert has halted too: {back['why']}")
        elif back and revision != lost["revision"]:
            name = words.arguments([self._name])
            lines.append(f"To follow it back: placerd rollout status --revision {revision} {name}")
        return lines

    async def _canaries_serve(self, workload: Json) -> bool:
        """A pause begins when they are told to start, which is too early to promote them."""
        offline = await holdups.offline_nodes(self._source, [workload])
        canaries = (p for p in workload["placements"] if p["revision"] == workload["revision"])
        return not any(holdups.fault_of(each, offline) for each in canaries)

    async def _waits_for(self, workload: Json) -> list[str]:
        is_rolling = workload["rollout"]["state"] == "rolling"
        if is_rolling and (budgets := await holdups.spent_budgets(self._source, [workload])):
            return budgets
        replicas = await holdups.not_available(self._source, [workload])
        return ["it waits for:", *replicas] if replicas else []

    async def _halt(self, workload: Json) -> list[str]:
        replicas = await holdups.not_available(self._source, [workload])
        return [f"halted: {workload['rollout']['why']}", *replicas, *self._choices(workload)]

    def _choices(self, workload: Json) -> list[str]:
        name = words.arguments([self._name])
        back = f"To go back to revision {workload.get('reverts_to')}: placerd revert {name}"
        return [f"To go on: placerd promote {name}"] + [back] * ("reverts_to" in workload)


def _progress(screen: Screen, progress: Json) -> None:
    rollout = progress["rollout"]
    parts = [f"{progress['workload']}: revision {progress['revision']}"]
    parts += [words.progress(rollout)] if rollout else []
    asked = progress["replicas"] + progress["missing"]
    parts.append(f"{progress['available']:,} of {asked:,} available")
    screen.table([], [[words.state(rollout["state"] if rollout else "done", 7), ", ".join(parts)]])
