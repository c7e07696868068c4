"""Work ends when it has completed or its time is over, and not otherwise."""

from tests.support.oracle.plan import Complaint

ENDINGS = ("completed", "expired")


class Jobs:
    def __init__(self, fleet):
        self._fleet = fleet
        self._placed_s = {}
        self.reported = set()  # replicas that have just said that they are done

    def ends_s(self, spec):
        """Of one that is not placed, if it were now. None if it is no job."""
        return spec.run_s and self._placed_s.get(spec.name, self._fleet.now_s) + spec.run_s

    def follow(self, plan, cause):
        (name,) = plan.causes
        old, new = plan.before.get(name), plan.after.get(name)
        if cause == "expired" and self.ends_s(old.spec) != self._fleet.now_s:
            ends_s = self.ends_s(old.spec)
            is_cut_short = ends_s and ends_s < self._fleet.now_s and self._is_recent(old)
            if not is_cut_short:
                yield Complaint("expiry", f"{name} expired, though its time ends at {ends_s}")
        for former in plan.removed if cause == "completed" else ():
            if former.replica not in self.reported:
                yield Complaint("removed", f"{former} never said that it had completed")
        if not (new and new.spec.run_s) or (cause == "preempted" and not new.replicas):
            self._placed_s.pop(name, None)
        elif new.replicas:
            self._placed_s.setdefault(name, self._fleet.now_s)

    def _is_recent(self, workload):
        """An update may give it a time that is already over."""
        return workload.asked_s == self._fleet.now_s

    def overdue(self, layout):
        for name, workload in layout.items():
            if workload.spec.run_s and self.ends_s(workload.spec) < self._fleet.now_s:
                yield Complaint("expiry", f"{name} has outstayed its run_s")
            if workload.completed and not (workload.spec.is_all or workload.asked):
                yield Complaint("expiry", f"all of {name} has completed, and it is still there")
