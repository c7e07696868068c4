"""Deciding a request: all of it or nothing."""

from placerd.model import limits
from placerd.model.errors import shown
from placerd.model.wording import ASK_FOR_CHANGES, counted, other_accents
from placerd.model.words import Cause, Reason
from placerd.placement.checks import catalogue as checks
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.chooser import Chooser
from placerd.placement.plan import spelling, warnings
from placerd.placement.plan.arranging import arrange
from placerd.placement.plan.ceilings import Ceilings, above_max_priority
from placerd.placement.plan.counts import finds_no_room, missing, most_replicas, top_up
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.filler import Filler, MakeRoom
from placerd.placement.plan.pins import Overridden, pin
from placerd.placement.plan.preemption import Evictor, may_evict
from placerd.placement.plan.revisions import (
    PLAIN,
    Intent,
    means_the_same,
    next_versions,
    older_in_use,
)
from placerd.placement.plan.rolled_update import Finished, call_off_surges, is_rolled, roll
from placerd.placement.plan.update import Update
from placerd.placement.plan.verdict import Verdict, refusal
from placerd.state.workloads import Workload

_REQUEST = Cause.REQUEST  # looking up a member is slow


def place(
    inventory: CachedInventory, ask: Workload, explain: int | None = None, intent: Intent = PLAIN
) -> Verdict:
    """Make the workload what `ask` says, or change nothing. A new workload is `ask` itself."""
    spec = ask.spec
    if spec.profile != "default" and spec.profile not in inventory.profiles:
        return refusal(Reason.UNKNOWN_PROFILE, f"there is no profile {shown(spec.profile)}")
    nodes = inventory.fleet.by_name
    if spec.pin and (unknown := [n for n in spec.pinned_nodes if n and n not in nodes]):
        why = f"it is pinned to {shown(unknown[0])}, which is not known"
        return refusal(Reason.UNKNOWN_NODE, why + other_accents(unknown[0], nodes))
    ceilings = None
    if inventory.quotas.stored:
        if too_high := _too_high(inventory, ask):
            return too_high
        ceilings = Ceilings(inventory, ask)
    if intent.evicts and (spec.preempt or inventory.quotas.guaranteed):
        verdict = _evicting_if_need_be(inventory, ask, explain, intent, ceilings)
    else:
        verdict = _attempt(inventory, ask, explain, intent, ceilings, None)
    if spec.nodes or spec.target:
        verdict.warnings = [*verdict.warnings, *warnings.of_unknown_names(inventory, spec)]
    if spec.spread or spec.affinity or spec.within or not spec.text.isascii():
        verdict.warnings = [*verdict.warnings, *spelling.warnings(inventory.fleet, spec)]
    return verdict


def _too_high(inventory: CachedInventory, ask: Workload) -> Verdict | None:
    if not (quota := above_max_priority(inventory, ask)):
        return None
    why = f"its priority is above the max_priority of the quota {quota.name}"
    verdict = refusal(Reason.QUOTA, f"{why}, {quota.max_priority}")
    verdict.quota = quota.name
    return verdict


def _evicting_if_need_be(
    inventory: CachedInventory,
    ask: Workload,
    explain: int | None,
    intent: Intent,
    ceilings: Ceilings | None,
) -> Verdict:
    def attempt(make_room: MakeRoom | None) -> tuple[int, Verdict]:
        verdict = _attempt(inventory, ask, explain, intent, ceilings, make_room)
        return len(inventory.workloads[ask.name].replicas) if verdict.placed else -1, verdict

    adds = inventory.added_by(ask)
    if not may_evict(inventory, ask, adds):
        return attempt(None)[1]
    verdict = None
    if ask.name in inventory.workloads or not finds_no_room(inventory, ask):
        mark = inventory.log.mark()
        _, verdict = attempt(None)
        if verdict.is_final or (
            verdict.placed and not missing(inventory, inventory.workloads[ask.name])
        ):
            return verdict
        inventory.log.undo_to(mark)
    with Draft(inventory, _REQUEST) as draft:
        found = Evictor(inventory, ask, adds, intent.spared).book(attempt, ceilings)
        if found:
            found.evicted = draft.commit().evicted
            return found
    return attempt(None)[1] if verdict is None or verdict.placed else verdict


def _attempt(
    inventory: CachedInventory,
    ask: Workload,
    explain: int | None,
    intent: Intent,
    ceilings: Ceilings | None,
    make_room: MakeRoom | None,
) -> Verdict:
    with Draft(inventory, _REQUEST) as draft:
        if workload := inventory.workloads.get(ask.name):
            return _update(draft, workload, ask, explain, intent, ceilings, make_room)
        inventory.put_workload(ask.name, ask)
        chooser = Chooser(inventory, ask, ask.spec.target)
        return _create(Filler(draft, chooser, explain, ceilings, make_room))


def _create(filler: Filler) -> Verdict:
    draft, workload = filler.draft, filler.chooser.workload
    spec = workload.spec
    overridden = None if spec.pin is None else pin(filler, {})
    if spec.replicas == "all" and (too_many := _past_the_limit(draft, workload)):
        return too_many
    fewest = spec.fewest_replicas
    if spec.replicas == "all" or overridden is not None:
        top_up(filler, fewest)
    else:
        arrange(filler, range(spec.replicas), fewest)
    if len(workload.replicas) < fewest:
        return _stuck(filler)
    draft.keep()
    return _placed(filler, overridden)


def _update(
    draft: Draft,
    workload: Workload,
    ask: Workload,
    explain: int | None,
    intent: Intent,
    ceilings: Ceilings | None,
    make_room: MakeRoom | None,
) -> Verdict:
    inventory = draft.inventory
    before = workload.versions
    versions = next_versions(inventory, workload, ask, intent)
    is_new_revision = versions.revision != before.revision
    is_change = is_new_revision or not means_the_same(workload, ask)
    if before.rollout and is_new_revision:
        call_off_surges(draft, workload)
    rolls = is_rolled(inventory, ask, versions)
    mark = inventory.log.mark()
    update = Update(draft, workload, ask, versions, explain, not rolls, ceilings, make_room)
    verdict = _at_once(draft, workload, update)
    if verdict.placed and rolls:
        displaced = update.displaced()
        if displaced or is_new_revision or before.rollout:
            finished = Finished(dict(workload.replicas), displaced | update.stayed_by_evicting())
            inventory.log.undo_to(mark)  # with any evictions, which each step makes for itself
            found = verdict.warnings
            verdict = roll(
                draft, workload, ask, versions, intent, finished, explain, ceilings, make_room
            )
            verdict.warnings = found
            if verdict.placed:  # those that wait their turn count at their old size
                verdict = _over_quota(update.filler) or verdict
    if not verdict.placed:
        return verdict
    if len(older_in_use(inventory, workload)) > limits.OLDER_REVISIONS:
        why = f"it would run more than the limit of {limits.OLDER_REVISIONS} older revisions"
        return refusal(Reason.TOO_LARGE, f"{why}; let a rollout finish, or revert it")
    verdict.steps = draft.commit().steps
    verdict.is_change = is_change or bool(verdict.steps)
    verdict.warnings = [
        *verdict.warnings,
        *warnings.of_pools(inventory, workload, verdict.steps),
        *warnings.of_idle_target(workload, verdict.steps),
    ]
    return verdict


def _at_once(draft: Draft, workload: Workload, update: Update) -> Verdict:
    spec = workload.spec
    if objection := update.keep_what_can_stay():
        return objection
    if spec.replicas == "all" and (too_many := _past_the_limit(draft, workload)):
        return too_many
    if objection := update.place_the_rest():
        return objection
    filler = update.filler
    if objection := _over_quota(filler):  # what stays has grown
        return objection
    if len(workload.replicas) < workload.fewest:
        return _stuck(filler)
    return _placed(update.filler, update.overridden)


def _over_quota(filler: Filler) -> Verdict | None:
    if filler.ceilings and filler.chooser.workload.spec.pin is None and filler.ceilings.excess():
        if filler.make_room:
            filler.make_room(filler, None, None)
        if excess := filler.ceilings.excess():
            return Verdict(False, excess.why, reason=Reason.QUOTA, quota=excess.account.name)
    return None


def _past_the_limit(draft: Draft, workload: Workload) -> Verdict | None:
    wanted = len(workload.replicas) + missing(draft.inventory, workload)
    if wanted <= (most := most_replicas(workload)):
        return None
    why = f"it would take {wanted:,} replicas, over the limit of {most:,}"
    return refusal(Reason.TOO_LARGE, why if workload.changes_only else f"{why}; {ASK_FOR_CHANGES}")


def _placed(filler: Filler, overridden: Overridden | None) -> Verdict:
    explanation = filler.first_placed or filler.first_stuck
    if filler.first_placed:
        remark = ""
    elif explanation:
        remark = f"no more replicas could be added: {explanation.why}"
    else:
        remark = "no replica needed a new node" if overridden is None else "it is pinned"
    found = list(overridden.values()) if overridden else []
    if filler.chooser.fit.any_unverified:
        steps = filler.draft.steps()
        unverified = warnings.of_unverified(filler.draft.inventory, filler.chooser.workload, steps)
        for node, warning in unverified.items():
            if (node, checks.UNVERIFIED) not in (overridden or ()):
                found.append(warning)
    if overridden is not None and filler.ceilings and (excess := filler.ceilings.excess()):
        found.append(f"the pin overrides a quota: {excess.why}")
    return Verdict(
        True, remark, explanation, found, quota=filler.excess and filler.excess.account.name
    )


def _stuck(filler: Filler) -> Verdict:
    explanation = filler.first_stuck
    fitted = filler.fitted
    fewest = counted(filler.chooser.workload.spec.fewest_replicas, "replica")
    if excess := filler.excess:
        why = f"only {fitted:,} of {fewest} fit; then {excess.why}" if fitted else excess.why
        return Verdict(
            False, why, explanation, reason=Reason.QUOTA, fitted=fitted, quota=excess.account.name
        )
    if explanation is None:
        why = f"it cannot have {fewest}"
        return Verdict(False, why, reason=Reason.TOO_FEW_NODES, fitted=fitted)
    why = f"only {fitted:,} of {fewest} fit; then {explanation.why}" if fitted else explanation.why
    return Verdict(False, why, explanation, reason=explanation.rejection_label, fitted=fitted)
