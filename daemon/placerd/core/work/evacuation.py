"""Moving replicas off drained and lost nodes. Tied ones may be on both kinds at once."""

from functools import partial

from placerd.core.state import State
from placerd.core.work.reconciler import Until, Work
from placerd.model.events.commands import DEFAULT_MAX_MOVES
from placerd.model.words import Cause
from placerd.placement.plan.disruptions import OverBudget
from placerd.placement.plan.draft import Draft
from placerd.placement.plan.gangs import give_up
from placerd.placement.plan.movability import Warrant, why_fixed
from placerd.placement.plan.mover import Mover, Wishes
from placerd.placement.plan.replacing import move_by_evicting, move_gang
from placerd.placement.plan.ties import Bundle, bundle_of, own_company
from placerd.state.neighbours import is_depended_on, is_tied
from placerd.state.nodes import Node
from placerd.state.workloads import End, Phase, Replica, Workload

DRAIN = Warrant(Cause.DRAIN, empties_node=True)
NODE_LOSS = Warrant(Cause.NODE_LOSS, empties_node=True, is_urgent=True)

_MOST_MOVED_JOINTLY = 16


def is_replaced(work: Work, replica: Replica) -> bool:
    node = replica.node
    is_asked = replica.workload.spec.on_node_loss == "replace" and node in work.lost
    return (is_asked or node in work.options.doomed) and not why_fixed(replica, NODE_LOSS)


def runs_at_old_end(replica: Replica) -> bool:
    return replica.end is End.NEW and replica.workload.old_ends[replica.number].node.online


def is_leaving(work: Work, replica: Replica) -> bool:
    """One that can go back to its old end does that instead, in a step of its own."""
    is_drained = replica.node in work.draining and not why_fixed(replica, DRAIN)
    return is_drained or (is_replaced(work, replica) and not runs_at_old_end(replica))


def _can_come_along(work: Work, replica: Replica) -> bool:
    """One whose request allows it no other node stays, however much room there is."""
    if not is_leaving(work, replica):
        return False
    is_selected = work.state.scope(replica.workload).selected
    return int(is_selected.sum()) > is_selected.item(replica.node.row)


def rank_of(workload: Workload) -> int:
    """Largest memory first."""
    return -workload.spec.template.need("memory")


def until(state: State, workload: Workload, refusal: str | None) -> Until:
    if workload in state.behind:  # those of an older revision may need less room
        return Until.ANYTHING_IS_FREED
    if refusal is None and is_tied(state, workload):  # it may wait for a handover on another node
        return Until.ANYTHING_IS_FREED
    has_peers = is_tied(state, workload) or is_depended_on(state, workload)
    return Until.PEERS_CHANGE if has_peers else Until.ROOM


def _places(work: Work, node: Node) -> int:
    """How many more handovers its drain may start."""
    drain = node.description.drain
    return (drain.max_moves if drain else DEFAULT_MAX_MOVES) - len(
        work.state.fleet.old_ends_on[node]
    )


def _is_capped(work: Work, replica: Replica, more: int = 1) -> bool:
    node = replica.node
    return replica.workload.spec.handover and node.online and _places(work, node) < more


def evacuate(work: Work, mover: Mover, movers: list[Replica]) -> str | None:
    """Move one workload's `movers`, and what is tied to them. Why some cannot go, if so."""
    workload = movers[0].workload
    with Draft(work.state, mover.warrant.cause) as draft:
        refusal = _evacuate(work, mover, movers)
        if _is_lasting(refusal):
            stuck = [each for each in movers if workload.replicas.get(each.number) is each]
            if stuck and not _is_capped(work, stuck[0], len(stuck)):
                refusal = refusal if move_by_evicting(mover, stuck, work.spared) else None
        if not (workload.spec.gang and _is_lasting(refusal)):
            draft.keep()
            return refusal
    if refusal := _as_a_gang(work, mover, movers):
        _evacuate(work, mover, movers)  # those that can be replaced alone still are
    return refusal


def _is_lasting(refusal: str | None) -> bool:
    return refusal is not None and not isinstance(refusal, OverBudget)


def _as_a_gang(work: Work, mover: Mover, movers: list[Replica]) -> str | None:
    """One that has lost a replica is of no use, so it frees its room. A rehearsal only asks."""
    workload = movers[0].workload
    refusal = move_gang(mover, workload, work.spared)
    is_broken = any(is_replaced(work, each) and not each.node.online for each in movers)
    if _is_lasting(refusal) and is_broken and not work.options.doomed:
        refusal = give_up(work.state, workload)
        mover.held = refusal if isinstance(refusal, OverBudget) else mover.held
    return refusal


def _evacuate(work: Work, mover: Mover, movers: list[Replica]) -> str | None:
    leaving = partial(_can_come_along, work)
    refusals = []
    singles = []
    mine = set(movers)
    bundled: set[Replica] = set()
    for replica in movers:
        if replica in bundled:
            continue
        bundle = bundle_of(work.state, [replica], leaving)
        bundled.update(bundle.replicas)
        if not bundle.bonds:
            singles.append(replica)
        elif not any(_is_capped(work, each) for each in bundle.replicas):
            tries = _tries(work, bundle.replicas, Wishes(bundle.bonds))
            if not any(mover.move_all(bundle.replicas, wishes) for wishes in tries):
                own = [r for r in bundle.replicas if r in mine]
                if _is_tied_only_by_within(work.state, bundle):  # each may move inside its domain
                    singles += own
                    continue
                refusals.append(mover.refusal)
                if isinstance(mover.refusal, OverBudget):  # they wait together
                    continue
                singles += _unheld(work, own, bundle.replicas) or _spare_anchors(work.state, own)
    if singles and (refusal := _move_singles(work, mover, singles)):
        refusals.append(refusal)
    lasting = [*filter(_is_lasting, refusals)]
    return (lasting or refusals)[-1] if refusals else None


def _is_tied_only_by_within(state: State, bundle: Bundle) -> bool:
    first = bundle.replicas[0]
    return len(bundle.bonds) == 1 and not (
        _is_bound(state, first) or state.index.attracting(first.workload.labels)
    )


def _unheld(work: Work, own: list[Replica], bundle: list[Replica]) -> list[Replica]:
    """A lost anchor does not wait for followers that have failed, and so do not run."""
    bound = (r for r in bundle if _is_bound(work.state, r))
    if all(r.status.phase is Phase.FAILED for r in bound):
        return [r for r in own if is_replaced(work, r) and not _is_bound(work.state, r)]
    return []


def _is_bound(state: State, replica: Replica) -> bool:
    """Whether it must be near another."""
    return bool(replica.template.follows or state.rules.ties(replica.workload.name).together)


def _spare_anchors(state: State, replicas: list[Replica]) -> list[Replica]:
    """Those that follow nothing, and that no follower needs while its other anchors stay."""
    spare = []
    with Draft(state, Cause.DRAIN) as draft:
        for replica in replicas[:_MOST_MOVED_JOINTLY]:
            if _is_bound(state, replica):
                break
            draft.remove(replica)
            if draft.verify():
                break
            spare.append(replica)
    return spare


def _tries(work: Work, movers: list[Replica], wishes: Wishes) -> list[Wishes]:
    """An anchor on a lost node is replaced beside its followers if it can be, and else anywhere."""
    index = work.state.index
    lost = (r for r in movers if is_replaced(work, r) and not r.node.online)
    anchors = {r for r in lost if index.attracting(r.workload.labels)}
    return [wishes, wishes._replace(may_strand=anchors)] if anchors else [wishes]


def _move_singles(work: Work, mover: Mover, movers: list[Replica]) -> str | None:
    first = movers[0]
    most = len(movers)
    if _is_capped(work, first, most):
        most = _places(work, first.node)
    stay = len(movers) - most
    left = movers
    for wishes in _tries(work, movers, Wishes()):
        if len(left) > stay:
            left = mover.move_most(left, len(left) - stay, wishes)
    if len(left) <= stay:
        return None
    refusal = mover.refusal
    if isinstance(refusal, OverBudget):
        return refusal
    return None if _move_with_siblings(work, mover, left) else refusal


def _move_with_siblings(work: Work, mover: Mover, stuck: list[Replica]) -> bool:
    """Replicas on different nodes may each stand in the way of another, or be its anchor."""
    workload = stuck[0].workload
    template = workload.spec.template
    if not (template.follows or template.spread or template.avoids):
        return False
    if len(workload.replicas) > _MOST_MOVED_JOINTLY * _MOST_MOVED_JOINTLY:
        return False
    leaving = [replica for replica in workload.in_order() if is_leaving(work, replica)]
    if len(leaving) <= _MOST_MOVED_JOINTLY and (bonds := own_company(leaving)):
        is_capped = any(_is_capped(work, replica) for replica in leaving)
        if not is_capped and mover.move_all(leaving, Wishes(bonds)):
            return True
    if workload.spec.handover or not (template.spread or template.avoids):
        return False
    is_worth_it = len(stuck) < len(leaving) <= _MOST_MOVED_JOINTLY
    return is_worth_it and mover.move_all(leaving)
