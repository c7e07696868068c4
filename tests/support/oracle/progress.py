"""What a cell at rest has left undone. Each complaint shows a plan that would have done it."""

from functools import reduce

from tests.support.oracle import budgets, nodes, quotas, ties
from tests.support.oracle.bookings import ends_in, find, replicas_in, with_end
from tests.support.oracle.plan import Complaint, Plan
from tests.support.oracle.rollouts import is_unconstrained
from tests.support.oracle.search import Search


class Progress:
    """`lost` holds the nodes whose `replace` workloads are due to move."""

    def __init__(self, fleet, layout, health, lost):
        self._fleet = fleet
        self._layout = layout
        self._health = health
        self._lost = lost
        self._drained = {name for name, node in fleet.nodes.items() if node.drained}

    def _can_move(self, booking):
        spec = booking.spec
        is_fixed = spec.is_all or self._stays_for_reboot(booking)
        return spec.movable and not is_fixed and not self._health.is_spent(booking.replica)

    def _stays_for_reboot(self, booking):
        drain = self._fleet.nodes[booking.node].drain or {}
        is_fixed = booking.is_pinned or not booking.spec.movable
        return booking.is_stopped or (is_fixed and drain.get("in_place", False))

    def _is_replaced(self, booking):
        return booking.node in self._lost and booking.spec.is_replaced

    def _is_lost(self, booking):
        """One that flees a flapping node goes as in a drain."""
        return self._is_replaced(booking) and self._fleet.is_offline(booking.node)

    def _is_due(self, booking):
        is_asked = booking.node in self._drained or self._is_replaced(booking)
        return is_asked and self._can_move(booking)

    def _is_on_closed_node(self, booking):
        return booking.node in self._drained or self._fleet.is_down(booking.node)

    def _leaving(self):
        return [each for each in replicas_in(self._layout) if self._is_on_closed_node(each)]

    def moves(self, most_movers):
        """Drains and replacements."""
        leaving = self._leaving()
        tried = set()
        for booking in filter(self._is_due, leaving):
            for movers in self._plans_for(booking, leaving):
                key = frozenset(mover.replica for mover in movers)
                if key not in tried and len(movers) <= most_movers:
                    tried.add(key)
                    yield from self._try("stuck", movers)

    def _plans_for(self, booking, leaving):
        """The sets of replicas that this one would have to move with."""
        spec = booking.spec
        if not (movers := self._tied_to(spec, leaving)):
            yield [booking]
            return
        if all(map(self._is_due, movers)):
            yield movers
        is_anchor_only = not spec.near and not self._fleet.group(spec.name)
        followers = [each for each in movers if each.spec.near]
        if self._is_lost(booking) and is_anchor_only and not any(map(self._is_due, followers)):
            yield [booking]  # node loss replaces an anchor whose followers stay, regardless

    def _tied_to(self, spec, leaving):
        """Those of them that a chain of ties leads to, with its own; empty if it has no tie."""
        # An "all" workload never moves, and anchors its followers on the other nodes too.
        others = [each for each in leaving if not self._is_mere_agent(each.spec)]
        tied = ties.tied_to(self._fleet, spec, list({each.spec for each in others}))
        if len(tied) == 1 and not ties.are_tied(self._fleet, spec, spec):
            return []
        return [each for each in others if each.spec.name in tied]

    def _is_mere_agent(self, spec):
        return spec.is_all and not spec.near and not self._fleet.group(spec.name)

    def _try(self, kind, movers, cause=None):
        names = {mover.spec.name for mover in movers}
        failures = self._health.failed_on.items()
        avoid = {node for (name, _), nodes in failures if name in names for node in nodes}
        cause = cause or ("node_loss" if all(map(self._is_lost, movers)) else "drain")
        if found := Search(self._fleet, self._layout, movers, cause, avoid).run():
            plan = [f"{find(self._layout, each.replica)} to {each.node}" for each in found]
            yield Complaint(kind, f"nothing forbids moving {', '.join(plan)}")

    def gangs(self):
        """One that cannot be mended is placed afresh or, if it has lost a replica, given up."""
        for workload in self._layout.values():
            replicas = list(workload.replicas.values())
            is_free = all(self._can_move(each) and not each.is_pinned for each in replicas)
            if not (workload.spec.is_gang and is_free and any(map(self._is_due, replicas))):
                continue
            emptied = self._layout | {workload.spec.name: workload._replace(replicas={})}
            is_broken = any(map(self._is_lost, replicas))
            if is_broken and not any(budgets.stopping(self._fleet, emptied, replicas)):
                yield Complaint("stuck", f"the broken gang {workload.spec.name} keeps its room")
            elif not self._waits_with_its_ties(workload.spec):
                yield from self._try("stuck", replicas)

    def _waits_with_its_ties(self, spec):
        """Tied replicas that cannot move within their budgets do not move, in a gang or not."""
        tied = [each for each in self._tied_to(spec, self._leaving()) if self._is_due(each)]
        stopped = [each for each in tied if not each.spec.handover]
        after = reduce(with_end, (e._replace(state="starting") for e in stopped), self._layout)
        costly = [each for each in stopped if not budgets.leaves_free(self._fleet, each)]
        return any(budgets.stopping(self._fleet, after, costly))

    def gatherings(self, splits):
        for split in splits:
            movers = [find(self._layout, replica) for replica in sorted(split.replicas)]
            if all(self._can_move(mover) and not mover.is_pinned for mover in movers):
                yield from self._try("not_gathered", movers)

    def reboots(self):
        """A drain in place stops what cannot move, and the uncordon starts it again."""
        for booking in replicas_in(self._layout):
            if booking.is_stopped and not self._fleet.nodes[booking.node].cordoned:
                yield Complaint("stuck", f"{booking} is still stopped")
            is_due = self._stays_for_reboot(booking) and not booking.spec.is_all
            if is_due and not booking.is_stopped:
                plan = self._in_place(booking._replace(is_stopped=True), "drain")
                if not any(budgets.disruptions(plan)):
                    yield Complaint("stuck", f"nothing forbids stopping {booking}")

    def _in_place(self, booking, cause):
        after = with_end(self._layout, booking)
        return Plan(self._fleet, self._layout, after, {booking.spec.name: {cause}}, is_strict=True)

    def rollout(self, name, present):
        """Of one that is rolling: it takes each step that it can, and ends after the last."""
        spec, replicas, *_ = self._layout[name]
        is_plain = is_unconstrained(self._fleet, self._layout, spec)
        due = [
            each
            for each in replicas.values()
            if each.revision != present
            or (each.admitted is not each.spec and not is_plain)
            or _is_misplaced(self._fleet, each)
        ]
        for booking in due if is_plain else ():
            yield from self._step(
                booking._replace(revision=present, needs=booking.spec.needs, exact=False)
            )
        has_run = not replicas or budgets.available(self._fleet, self._layout[name])
        if not due and has_run and all(map(self._is_done, replicas.values())):
            yield Complaint("endless", f"all of {name} has started, and its rollout goes on")

    def _is_done(self, booking):
        if any(self._fleet.refusals(booking.spec, booking.node)):  # an update moves those too
            return False
        return (
            booking.state == "started" or booking.is_stopped or self._fleet.is_offline(booking.node)
        )

    def _step(self, renewed):
        after = with_end(self._layout, renewed)
        is_refused = any(quotas.limits(self._fleet, self._layout, after, renewed.spec))
        if is_refused or renewed.node in self._fleet.reserved:
            return
        if any(self._fleet.refusals(renewed.spec, renewed.node)):
            may_stay = False
        else:
            plan = self._in_place(renewed._replace(state="starting"), "rollout")
            may_stay = not any(nodes.room(plan))
        if may_stay and not any(budgets.disruptions(plan)):
            yield Complaint("stalled", f"nothing forbids restarting {renewed}")
        elif not may_stay and self._can_move(renewed):
            yield from self._try("stalled", [renewed], "rollout")

    def emptied_nodes(self, firing, is_quiet):
        """A drained node loses its "all" replicas last, and says so if it cannot get that far.

        `is_quiet` says that nothing has happened for over ten minutes.
        """
        for node in sorted(self._drained):
            held = [end for end in ends_in(self._layout) if end.node == node]
            held = [end for end in held if not end.is_stopped]
            if any(not end.spec.is_all for end in held):
                # One that waits for a budget, its own or a partner's, says so after ten minutes.
                tied = [each for end in held for each in self._tied_to(end.spec, self._leaving())]
                may_wait = any(budgets.covers(self._fleet, self._layout, e) for e in held + tied)
                if (is_quiet or not may_wait) and f"drain_blocked/{node}" not in firing:
                    said = f"{node} is drained and holds {held[0]}, but drain_blocked is not firing"
                    yield Complaint("unreported", said)
            elif all(map(self._is_free_to_go, held)):
                yield from (
                    Complaint("stuck", f"{end} was not removed by the drain") for end in held
                )

    def _is_free_to_go(self, booking):
        followed = [term for workload in self._layout.values() for term in workload.spec.near]
        return booking.spec.movable and not any(term.matches(booking.spec) for term in followed)


def _is_misplaced(fleet, booking):
    known = list(fleet.refusals(booking.admitted, booking.node))
    return any(each not in known for each in fleet.refusals(booking.spec, booking.node))
