"""Where replicas are. A layout maps names to workloads, and is copied rather than changed."""

from typing import NamedTuple

from tests.support.oracle.spec import Spec, needs_of
from tests.support.oracle.values import seconds


class Booking(NamedTuple):
    spec: Spec  # the workload's present one, even at an old end
    number: int
    node: str
    needs: dict
    exact: bool
    is_pinned: bool = False
    is_old_end: bool = False
    revision: int = 1
    state: str = "starting"
    since: int = 0  # the generation at which it was last told to start
    is_stopped: bool = False
    admitted: Spec | None = None  # the spec by which its node was last judged
    placed_s: float = 0  # when it came to its node

    @property
    def replica(self):
        return self.spec.name, self.number

    def __str__(self):
        return f"{'the old end of ' * self.is_old_end}{self.spec.name}/{self.number} on {self.node}"


class Workload(NamedTuple):
    spec: Spec
    replicas: dict  # by number
    old_ends: dict
    completed: frozenset = frozenset()  # replica numbers
    was_evicted: bool = False  # since its last request
    asked_s: float = 0  # when that came

    @property
    def asked(self):
        return len(self.replicas) if self.spec.is_all else self.spec.count - len(self.completed)

    def ends(self):
        return [*self.replicas.values(), *self.old_ends.values()]


def replicas_in(layout):
    return [each for workload in layout.values() for each in workload.replicas.values()]


def ends_in(layout):
    """Every booking, old ends included."""
    return [each for workload in layout.values() for each in workload.ends()]


def find(layout, replica):
    name, number = replica
    return layout[name].replicas.get(number) if name in layout else None


def find_old_end(layout, replica):
    name, number = replica
    return layout[name].old_ends.get(number) if name in layout else None


def find_on(layout, replica, node):
    """The end of a replica that is on this node, if either is."""
    ends = find(layout, replica), find_old_end(layout, replica)
    return next((end for end in ends if end and end.node == node), None)


def with_replica(layout, replica, booking, old_end=None):
    """A copy in which the replica has these ends. With neither, it is gone."""
    name, number = replica
    old = layout[name]
    replicas, old_ends = _with(old.replicas, number, booking), _with(old.old_ends, number, old_end)
    return layout | {name: old._replace(replicas=replicas, old_ends=old_ends)}


def _with(bookings, number, booking):
    return {key: each for key, each in (bookings | {number: booking}).items() if each}


def with_end(layout, end):
    """A copy in which this takes the place of the replica's end on the same node."""
    if end.is_old_end:
        return with_replica(layout, end.replica, find(layout, end.replica), end)
    return with_replica(layout, end.replica, end, find_old_end(layout, end.replica))


def read_placements(layout, spec, decision, is_request):
    """The workload that a decision describes."""
    replicas = {}
    old_ends = {}
    for entry in decision["placements"]:
        number = entry["replica"]
        replicas[number] = _read_placement(layout, spec.of(number), decision, entry, is_request)
        if origin := entry.get("from"):
            end = find_on(layout, (spec.name, number), origin)
            end = end or replicas[number]._replace(node=origin)
            old_ends[number] = end._replace(
                spec=spec.of(number), exact=end.exact and spec.exact, is_old_end=True
            )
    old = layout.get(spec.name, Workload(spec, {}, {}))
    return old._replace(spec=spec, replicas=replicas, old_ends=old_ends)


def _read_placement(layout, spec, decision, entry, is_request):
    number, node, revision = entry["replica"], entry["node"], entry.get("revision", 1)
    former = find_on(layout, (spec.name, number), node)
    is_pinned = spec.pin_of(number) == node if is_request else bool(former and former.is_pinned)
    older = decision.get("revisions", {}).get(str(revision))
    needs = needs_of(entry) if "needs" in entry else spec.needs
    # One that was sent back from the move that would have made it exact still shares its node.
    is_behind = former is not None and former.spec.exact and not former.exact
    exact = spec.exact and not is_behind
    has_stayed = former is not None and former.revision == revision
    is_waiting = has_stayed and bool(decision.get("rollout"))
    if earlier := (is_waiting or older) and (former or find(layout, (spec.name, number))):
        exact = earlier.exact and spec.exact
    is_stopped = entry.get("stopped", False)
    state, since = "starting", decision.get("generation", 0)
    is_revived = has_stayed and former.state == "failed" and not entry.get("failed")
    if has_stayed and former.is_stopped == is_stopped and not is_revived:
        state, since = former.state, since if former.is_old_end else former.since
    if entry.get("failed"):
        state = "failed"
    admitted = former.admitted if is_waiting or (has_stayed and not is_request) else spec
    placed_s = former.placed_s if former else seconds(decision.get("time", 0))
    booking = Booking(spec, number, node, needs, exact, is_pinned, placed_s=placed_s)
    return booking._replace(
        revision=revision, state=state, since=since, is_stopped=is_stopped, admitted=admitted
    )
