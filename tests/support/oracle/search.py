"""Looks for new nodes for some replicas, such that every reading of the contract allows them."""

from tests.support.oracle import budgets, nodes, rivals, ties
from tests.support.oracle.bookings import ends_in, find, with_replica
from tests.support.oracle.plan import Plan
from tests.support.oracle.safety import complaints_about

MOST_STEPS = 300


class Search:
    """What it finds is proof that a move was possible. Finding nothing proves nothing.

    `movers` are the bookings as they are to be, apart from the node.
    """

    def __init__(self, fleet, layout, movers, cause, avoid):
        self._fleet = fleet
        self._layout = layout
        self._movers = sorted(movers, key=lambda each: (len(each.spec.near), each.replica))
        self._causes = {mover.spec.name: {cause} for mover in movers}
        self._options = {
            mover.replica: self._nodes_for(mover.spec.sized_like(mover), avoid) for mover in movers
        }
        self._steps = 0

    def _nodes_for(self, spec, avoid):
        avoid = {*avoid, *self._fleet.reserved}
        if self._fleet.rivals(spec.name):
            avoid |= self._spoken_for()
        usable = [
            n for n in self._fleet.nodes if n not in avoid and self._fleet.could_take(spec, n)
        ]
        return usable[::-1]  # the newest are the likeliest to have room

    def _spoken_for(self):
        """All that the look-ahead of an `apart` rule might keep for a member that is unplaced."""
        named = {name for rule in self._fleet.rules.values() for name in rule["workloads"]}
        placed = {name for name, workload in self._layout.items() if workload.replicas}
        strict = [rule for name in named - placed for rule in self._fleet.strict_rules(name)]
        return {node for rule in strict for node in rule["nodes"]}

    def run(self):
        """The movers' new bookings, or None."""
        if not all(self._options.values()):
            return None
        layout = self._layout
        for mover in self._movers:
            layout = with_replica(layout, mover.replica, None, self._old_end(mover))
        found = self._place(layout, self._movers)
        return found and [find(found, mover.replica) for mover in self._movers]

    def _old_end(self, mover):
        if mover.spec.handover and not self._fleet.is_offline(mover.node):
            return find(self._layout, mover.replica)._replace(is_old_end=True)
        return None

    def _place(self, layout, movers):
        if not movers:
            plan = self._plan(layout)
            return None if any(complaints_about(plan)) or any(budgets.disruptions(plan)) else layout
        mover, *rest = movers
        for node in self._distinct(layout, mover):
            self._steps += 1
            if self._steps > MOST_STEPS:
                return None
            booking = mover._replace(node=node, is_pinned=False, is_stopped=False, state="starting")
            trial = with_replica(layout, mover.replica, booking, self._old_end(mover))
            if self._may_lead_somewhere(trial, booking, rest) and (end := self._place(trial, rest)):
                return end
        return None

    def _distinct(self, layout, mover):
        """Of empty nodes that are alike, one will do."""
        used = {end.node for end in ends_in(layout)}
        group = {b.node for b in ties.members(layout, self._fleet.group(mover.spec.name))}
        kinds = {}
        for name in self._options[mover.replica]:
            node = self._fleet.nodes[name]
            if name != mover.node and group <= {name}:
                kinds.setdefault(name if name in used else str((node.labels, node.capacity)), name)
        return kinds.values()

    def _may_lead_somewhere(self, layout, booking, rest):
        for term in booking.spec.near:
            if any(term.matches(each.spec) for each in [booking, *rest]):
                continue
            found = ties.anchors(self._fleet, layout, booking, term)
            if not any(self._is_staying(anchor) for anchor in found):
                return False
        plan = self._plan(layout)
        plan.arrived = [booking]  # the others have passed already
        return not any(nodes.room(plan)) and not any(rivals.rivals(plan))

    def _is_staying(self, booking):
        is_drained = self._fleet.nodes[booking.node].drained
        return not is_drained and not self._fleet.is_down(booking.node)

    def _plan(self, layout):
        return Plan(self._fleet, self._layout, layout, self._causes, is_strict=True)
