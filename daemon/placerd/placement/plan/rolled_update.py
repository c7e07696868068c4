"""An update that is rolled: judged on its finished state, and then begun with one turn of steps."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from placerd.model.words import Reason, RolloutState
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.chooser import Chooser
from placerd.placement.plan import pins
from placerd.placement.plan.ceilings import Ceilings
from placerd.placement.plan.counts import top_up
from placerd.placement.plan.draft import Draft, in_own_size
from placerd.placement.plan.filler import Filler, MakeRoom
from placerd.placement.plan.revisions import Intent
from placerd.placement.plan.rollout import Stepper, is_finished, pace_of, updated
from placerd.placement.plan.update import redefine
from placerd.placement.plan.verdict import Verdict, refusal
from placerd.state.workloads import Replica, Rollout, Versions, Workload


class Finished(NamedTuple):
    """What the update would come to if it were made at once."""

    replicas: Mapping[int, Replica]
    displaced: Collection[int]


def is_rolled(inventory: CachedInventory, ask: Workload, versions: Versions) -> bool:
    spec = ask.spec
    has_own = spec.rollout is not None or spec.max_unavailable is not None
    return has_own or versions.rollout is not None or bool(inventory.budgets.names_over(ask))


def call_off_surges(draft: Draft, workload: Workload) -> None:
    """Of a revision that is being given up. It may be one that would never start."""
    for number, old_end in sorted(workload.old_ends.items()):
        replica = workload.replicas[number]
        if old_end.revision != replica.revision and old_end.node.online:
            draft.send_back(replica)


def roll(
    draft: Draft,
    workload: Workload,
    ask: Workload,
    versions: Versions,
    intent: Intent,
    finished: Finished,
    explain: int | None,
    ceilings: Ceilings | None,
    make_room: MakeRoom | None,
) -> Verdict:
    inventory = draft.inventory
    is_begun_anew = versions.rollout is None
    if is_begun_anew:
        versions = versions._replace(rollout=_begun(inventory, workload, versions, intent))
    is_resized = workload.spec.needs != ask.spec.needs
    redefine(draft, workload, ask, versions)
    _mark_those_due(draft, workload, finished, is_resized)
    filler = Filler(
        draft, Chooser(inventory, workload, ask.spec.target), explain, ceilings, make_room
    )
    if finished.replicas.keys() - workload.replicas.keys():
        with _room_to_grow(draft, workload):
            pins.pin(filler, {})
            top_up(filler)
    if workload.spec.gang and len(workload.replicas) < workload.asked:
        return Verdict(
            False,
            "its gang has no room for the new replicas while the old ones run",
            reason=Reason.TOO_FEW_NODES,
        )
    if is_begun_anew and (conflict := _why_never_begun(inventory, workload)):
        return refusal(Reason.BUDGET, conflict)
    stepper = Stepper(inventory, workload)
    stepper.advance()
    revive(draft, workload)
    if is_finished(inventory, workload):
        inventory.set_rollout(workload, None)
    why = progress(inventory, workload)
    if explanation := filler.first_placed or stepper.explanation:
        why += f"; {explanation.why}"
    elif stepper.held:
        why += f"; {stepper.held}"
    return Verdict(True, why, explanation, quota=filler.excess and filler.excess.account.name)


def progress(inventory: CachedInventory, workload: Workload) -> str:
    done = f"{updated(inventory, workload):,} of {len(workload.replicas):,}"
    return f"revision {workload.versions.revision} is rolled out to {done}"


def revive(draft: Draft, workload: Workload) -> None:
    """Start again those that failed. One that is behind is left free of charge for its step."""
    failed = draft.inventory.failed.get(workload, ())
    for replica in sorted(failed, key=lambda replica: replica.number):
        if not replica.is_behind:
            draft.change(replica, status=draft.restarting(replica))


def _begun(
    inventory: CachedInventory, workload: Workload, versions: Versions, intent: Intent
) -> Rollout:
    now = workload.versions
    generation = workload.generation + 1
    is_past_canary = intent.is_revert or versions.revision == now.revision
    if now.rollout and versions.revision == now.revision and not intent.is_revert:
        generation, is_past_canary = now.rollout.generation, now.rollout.is_past_canary
    return Rollout(
        RolloutState.ROLLING,
        intent.author,
        generation,
        inventory.now_ms,
        is_past_canary,
        intent.is_revert,
    )


def _mark_those_due(draft: Draft, workload: Workload, finished: Finished, is_resized: bool) -> None:
    """Scale down. The others keep their size and their node until their turn."""
    revision = workload.versions.revision
    for replica in workload.in_order():
        template = in_own_size(replica)
        if replica.number in finished.displaced:
            is_due, pinned = True, False
        elif final := finished.replicas.get(replica.number):
            must_grow = replica.revision == revision and (final.template.key, final.gpus) != (
                template.key,
                replica.gpus,
            )
            is_due, pinned = final.is_due or must_grow, final.pinned
        else:
            draft.remove(replica)
            continue
        was = replica.is_due, replica.pinned, replica.template.key
        # A placement says whether its size is the workload's, so a new size is a step for each.
        if is_resized or was != (is_due, pinned, template.key):
            draft.change(replica, template=template, is_due=is_due, pinned=pinned)


@contextmanager
def _room_to_grow(draft: Draft, workload: Workload) -> Iterator[None]:
    """Inside, the replicas that are to grow where they are hold that room already."""
    grown = []
    for replica in workload.in_order():
        needs = dict(workload.spec.of(replica.number).needs)
        own = dict(replica.template.needs)
        larger = own | {name: need for name, need in needs.items() if need > own.get(name, 0)}
        if larger != own and not replica.is_due:
            template = replica.template.sized(tuple(larger.items()), replica.template.exact)
            grown.append((draft.change(replica, template=template), replica.template))
    yield
    for replica, template in grown:
        draft.change(replica, template=template)


def _why_never_begun(inventory: CachedInventory, workload: Workload) -> str | None:
    if all(allowance.most for allowance in inventory.budgets.of(workload)):
        return None
    stepper = Stepper(inventory, workload)
    with inventory.log.trial():
        mark = inventory.log.mark()
        stepper.step_until(updated(inventory, workload) + 1)
        if stepper.held is None or inventory.log.mark() > mark or workload.old_ends:
            return None
    no_surge = "it has no rollout.max_surge"
    if pace_of(workload).max_surge:
        no_surge = f"it cannot surge, as {stepper.refusal or 'its replicas cannot move'}"
    return f"it must restart or move replicas, but {stepper.held} and {no_surge}"
