"""Carries a plan out, or previews it."""

from collections import Counter
from itertools import groupby

from placerd.cli.operate.change import status_of
from placerd.cli.operate.errors import REFUSED
from placerd.cli.operate.signature import Signature
from placerd.cli.operate.sources import Source
from placerd.cli.operate.syncing.plan import Action, Plan, Step
from placerd.cli.operate.views import syncs, words
from placerd.cli.screen import Json, Screen
from placerd.model import objects
from placerd.model.outputs.withheld import without_data
from placerd.model.wording import counted

_DONE = {
    Action.CREATE: "created",
    Action.CHANGE: "changed",
    Action.MARK: "marked",
    Action.PRUNE: "pruned",
    Action.LEAVE: "left",
    Action.REFUSE: "refused",
}


def _told(step: Step) -> Json:
    told: Json = {"object": step.key, "action": step.action, "fields": step.fields}
    return told | {key: text for key, text in (("at", step.place), ("why", step.why)) if text}


def _stage_of(step: Step) -> tuple[bool, str]:
    return step.action is Action.PRUNE, objects.parts_of(step.key)[0].name


class Syncer:
    """One kind at a time. It stops after a kind that fails, as what follows may rely on that."""

    def __init__(self, source: Source, screen: Screen, by: Signature) -> None:
        self._source, self._screen, self._by = source, screen, by
        self._outcomes = Counter[str]()

    async def run(self, plan: Plan) -> int:
        screen, status = self._screen, 0
        for step in plan.steps:
            if step.action is Action.PRUNE:
                screen.show(_told(step), syncs.planned)
        for _, stage in groupby(plan.steps, _stage_of):
            if status := await self._send_all([*stage], len(plan.steps)):
                break
        self._outcomes["not sent"] = len(plan.steps) - self._outcomes.total()
        self._outcomes["unchanged"] = plan.unchanged
        tally = ", ".join(f"{count:,} {name}" for name, count in self._outcomes.items() if count)
        screen.say(f"{counted(self._outcomes.total(), 'object')}: {tally or 'nothing to do'}.")
        if unsent := self._outcomes["not sent"]:
            screen.warn(f"{counted(unsent, 'step')} held back, until what failed is mended.")
        _mention_left_over(plan, screen)
        return status

    async def _send_all(self, steps: list[Step], total: int) -> int:
        """One that is rejected is tried again after the others, one of which it may need."""
        while True:
            failed: list[tuple[Step, Json | None]] = []
            for step in steps:
                self._screen.progress(
                    f"syncing {step.key}, {self._outcomes.total():,} of {total:,}"
                )
                answer = await self._source.send(self._by.on(step.event)) if step.event else None
                if step.action is Action.REFUSE or (answer and status_of(answer)):
                    failed.append((step, answer))
                else:
                    self._report(step, answer)
            if len(failed) in (0, len(steps)):
                break
            steps = [step for step, _ in failed]
        for step, answer in failed:
            self._report(step, answer)
        return max((status_of(answer) if answer else REFUSED for _, answer in failed), default=0)

    def _report(self, step: Step, answer: Json | None) -> None:
        is_done = answer is None or answer["outcome"] in ("placed", "applied", "released")
        outcome = answer["outcome"] if answer and not is_done else _DONE[step.action]
        self._outcomes[outcome] += 1
        result = {"outcome": outcome, "answer": answer and without_data(answer)}
        self._screen.show(_told(step) | result, syncs.done)


async def preview(source: Source, screen: Screen, plan: Plan) -> int:
    """A copy in memory takes the events for real, so that there each sees the earlier ones."""
    steps = [step for step in plan.steps if step.action not in (Action.MARK, Action.LEAVE)]
    for number, step in enumerate(steps):
        screen.progress(f"previewing {step.key}, {number:,} of {len(steps):,}")
        told = _told(step)
        if step.event:
            answer = await source.send(step.event | {"dry_run": True})
            assert answer is not None
            told |= _effects(answer, plan.in_force.listed.get(step.key))
            if not source.is_live:
                await source.send(step.event)
        screen.show(told, syncs.planned)
    actions = Counter[str](step.action for step in steps)
    screen.say(syncs.tally(actions, len(plan.steps) - len(steps) + plan.unchanged))
    if source.is_live and sum(step.event is not None for step in steps) > 1:
        screen.say("Each was judged without the others.")
    if actions[Action.DRIFT]:
        screen.say("A sync leaves drift as it is, unless it has --force.")
    _mention_left_over(plan, screen)
    return REFUSED if steps else 0


def _effects(answer: Json, now: Json | None) -> Json:
    """`restarts` counts the replicas that get a new revision, now or as its rollout goes on."""
    effects: Json = {"answer": without_data(answer)}
    if now and answer["outcome"] == "placed" and answer["revision"] != now["revision"]:
        held = now.get("count", len(now["placements"]))
        effects["restarts"] = held - len(answer["removed"])
    return effects


def _mention_left_over(plan: Plan, screen: Screen) -> None:
    if plan.left_over:
        screen.say(
            f"Of this set, but not in these files: {words.some(plan.left_over)}; see --prune."
        )
