"""Deciding a request: all of it or nothing."""

from placerd.model import limits
from placerd.model.errors import shown
from placerd.model.wording import ASK_FOR_CHANGES, counted, other_accents
from placerd.model.words import Cause, Reason
from placerd.placement.checks import catalogue as checks
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.chooser import Chooser
from placerd.placement.plan import spelling, warnings
from placerd.placement.plan.counts import missing, most_replicas, top_up
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.filler import Filler
from placerd.placement.plan.pins import Overridden, pin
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
    with Draft(inventory, _REQUEST) as draft:
        workload = inventory.workloads.get(ask.name)
        if workload is None:
            verdict = _create(draft, ask, explain)
        else:
            verdict = _update(draft, workload, ask, explain, intent)
    if spec.nodes or spec.target:
        verdict.warnings = [*verdict.warnings, *warnings.of_unknown_names(inventory, spec)]
    if spec.spread or spec.affinity or not spec.text.isascii():
        verdict.warnings = [*verdict.warnings, *spelling.warnings(inventory.fleet, spec)]
    return verdict


def _create(draft: Draft, workload: Workload, explain: int | None) -> Verdict:
    spec = workload.spec
    draft.inventory.put_workload(workload.name, workload)
    filler = Filler(draft, Chooser(draft.inventory, workload, spec.target), explain)
    overridden = None if spec.pin is None else pin(filler, {})
    if spec.replicas == "all" and (too_many := _past_the_limit(draft, workload)):
        return too_many
    fewest = spec.fewest_replicas
    if spec.replicas == "all" or overridden is not None:
        top_up(filler, fewest)
    else:
        filler.fill(range(spec.replicas), fewest)
    if len(workload.replicas) < fewest:
        return _stuck(filler)
    draft.keep()
    return _placed(filler, overridden)


def _update(
    draft: Draft, workload: Workload, ask: Workload, explain: int | None, intent: Intent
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
    update = Update(draft, workload, ask, versions, explain, hands_over=not rolls)
    verdict = _at_once(draft, workload, update)
    if verdict.placed and rolls:
        displaced = update.displaced()
        if displaced or is_new_revision or before.rollout:
            finished = Finished(dict(workload.replicas), displaced)
            inventory.log.undo_to(mark)
            found = verdict.warnings
            verdict = roll(draft, workload, ask, versions, intent, finished, explain)
            verdict.warnings = found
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
    if len(workload.replicas) < spec.fewest_replicas:
        return _stuck(update.filler)
    return _placed(update.filler, update.overridden)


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
    return Verdict(True, remark, explanation, found)


def _stuck(filler: Filler) -> Verdict:
    explanation = filler.first_stuck
    fitted = filler.fitted
    fewest = counted(filler.chooser.workload.spec.fewest_replicas, "replica")
    if explanation is None:
        why = f"it cannot have {fewest}"
        return Verdict(False, why, reason=Reason.TOO_FEW_NODES, fitted=fitted)
    why = f"only {fitted:,} of {fewest} fit; then {explanation.why}" if fitted else explanation.why
    return Verdict(False, why, explanation, reason=explanation.rejection_label, fitted=fitted)
