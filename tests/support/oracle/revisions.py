"""What each revision number stands for, and which replicas may change theirs."""

from collections import defaultdict

from tests.support.oracle.bookings import find_on
from tests.support.oracle.plan import Complaint
from tests.support.oracle.spec import content_of


class Revisions:
    def __init__(self):
        self.present = {}  # by workload
        self._contents = defaultdict(dict)  # by workload, then number

    def forget(self, name):
        self.present.pop(name, None)
        self._contents.pop(name, None)

    def follow(self, decision, spec, change):
        """`change` is the type of the event that gave the workload this spec just now, or None."""
        name, number = spec.name, decision.get("revision", 1)
        contents = self._contents[name]
        earlier, self.present[name] = self.present.get(name), number
        is_new = contents.get(earlier) != spec.content or change == "workload.restart"
        if change != "workload.revert":
            expected = max(contents, default=0) + 1 if is_new else earlier
            if number != expected:
                yield Complaint("revision", f"{name} has revision {number}, not {expected}")
        elif number not in contents:
            yield Complaint("revision", f"{name} was reverted to {number}, which it never had")
        older = {int(key): content_of(each) for key, each in decision.get("revisions", {}).items()}
        for key, content in [(number, spec.content), *older.items()]:
            if contents.setdefault(key, content)[: len(content)] != content:  # no roles if older
                said = f"revision {key} of {name} was {contents[key]}, and now is {content}"
                yield Complaint("revision", said)
        for placed in decision["placements"]:
            if placed.get("revision", 1) not in (number, *older):
                yield Complaint("revision", f"nothing says what {name} is to run in {placed}")


def keeping(plan, present, is_rolling):
    """Only an update or its steps change a replica's revision, and only to the present one."""
    (name,) = plan.causes
    for booking in plan.after[name].replicas.values():
        former = plan.former(booking)
        allowed = {present} if plan.is_request or former is None else set()
        if former and (plan.is_rolled or not plan.is_request):
            allowed.add((find_on(plan.before, booking.replica, booking.node) or former).revision)
        if booking in plan.returned and not is_rolling:  # nothing else would bring it up to date
            allowed = {present}
        if booking.revision not in allowed:
            said = f"with revision {booking.revision}, not one of {sorted(allowed)}"
            yield Complaint("kept_revision", f"{plan.tell(booking)} {said}")
