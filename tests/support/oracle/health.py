"""What agents have reported of each replica."""

from collections import defaultdict

from tests.support.oracle.bookings import find, find_old_end
from tests.support.oracle.plan import Complaint

MOST_FAILURES = 3


class Health:
    def __init__(self):
        # The engine may forget failures sooner. Remembering them only asks less progress of it.
        self.failed_on = defaultdict(list)  # by replica
        self.failed_in_place = set()
        self._last_failed = None
        self._started = set()
        self._on_new_release = set()  # they ran, were updated in place, and have not started since

    def hear(self, layout, status):
        replica = status["workload"], status["replica"]
        booking = find(layout, replica)
        if booking is None or booking.node != status["node"]:
            return
        if status["state"] == "started":
            self._started.add(replica)
            self._on_new_release.discard(replica)
        elif status["state"] == "failed" and not find_old_end(
            layout, replica
        ):  # that one is counted when it goes back
            self._started.discard(replica)
            self._last_failed = replica
            self.failed_on[replica].append(booking.node)

    def follow(self, plan, placements, is_update):
        """Take in one decision, and complain if it blames a node for a bad release."""
        (name,) = plan.causes
        earlier = plan.before[name].replicas.values() if name in plan.before else ()
        left = [former for former in earlier if not _has_stayed(plan, former)]
        complaints = [
            Complaint("bad_release", f"{former} failed on a new release, and lost its place")
            for former in left
            if "retry" in plan.causes[name] and former.replica in self._on_new_release
            if self.failed_on[former.replica][-1:] == [former.node]
            # A gang goes as a whole when another of its replicas has nowhere to go.
            if not former.spec.is_gang or former.replica == self._last_failed
        ]
        self.note_departures(left)
        self.failed_in_place = {each for each in self.failed_in_place if each[0] != name}
        self.failed_in_place |= {(name, p["replica"]) for p in placements if p.get("failed")}
        if is_update:
            for replica in [each for each in self.failed_on if each[0] == name]:
                del self.failed_on[replica]
        for booking in plan.kept:
            former = find(plan.before, booking.replica)
            if booking.replica in self._started and booking.revision != former.revision:
                self._on_new_release.add(booking.replica)
        for booking in plan.moved + plan.returned:
            if not plan.is_request and find_old_end(plan.before, booking.replica):
                self.failed_on[booking.replica].append(find(plan.before, booking.replica).node)
        return complaints

    def note_departures(self, bookings):
        self._started -= {each.replica for each in bookings}
        self._on_new_release -= {each.replica for each in bookings}

    def is_spent(self, replica):
        """Whether it has failed so that the engine need not try it anywhere else."""
        return replica in self.failed_in_place or len(self.failed_on[replica]) >= MOST_FAILURES


def _has_stayed(plan, former):
    now = find(plan.after, former.replica)
    return now is not None and now.node == former.node
