"""Who waits, in what order, and what room they hold.

No decision names a reservation's nodes, so they are learnt from answers to `query.workloads`.
"""

from collections import Counter, defaultdict
from math import inf
from typing import NamedTuple

from tests.support.oracle import quotas
from tests.support.oracle.bookings import Workload, ends_in, find_on
from tests.support.oracle.fitting import Fitting, Want, is_searchable
from tests.support.oracle.plan import Complaint
from tests.support.oracle.rights import price_of
from tests.support.oracle.spec import Spec


class Wait(NamedTuple):
    spec: Spec
    seq: int
    until_s: float
    reserved: tuple = ()


class Queue:
    def __init__(self, fleet, jobs, health):
        self._fleet = fleet
        self._jobs = jobs
        self._health = health
        self.waits = {}
        self.spared = set()  # evicted since the last input that changed a workload
        self._intrusions = []  # which count if the room turns out to be still held

    def begin(self, spec, seq):
        self.waits[spec.name] = Wait(spec, seq, self._fleet.now_s + spec.request["wait_s"])

    def end(self, name):
        wait = self.waits.pop(name, None)
        self._note_reserved()
        return wait

    def _note_reserved(self):
        self._fleet.reserved = {node for wait in self.waits.values() for node in wait.reserved}

    def read_listing(self, layout, waiting):
        for entry in waiting:
            name = entry["workload"]
            self.waits[name] = self.waits[name]._replace(reserved=tuple(entry.get("reserved", ())))
        self._note_reserved()
        for wait, complaint in self._intrusions:
            if self.waits.get(wait.spec.name) == wait:
                yield complaint
        self._intrusions = []
        waits = [self.waits[entry["workload"]] for entry in waiting]
        wants = [self.want_of(layout, each.spec, each.seq) for each in waits]
        places = [self._place(layout, each) for each in wants if not each.spec.is_all]
        if places != sorted(places):
            yield Complaint("order", f"they are listed as {[each.spec.name for each in waits]}")

    def want_of(self, layout, spec, seq=inf):
        """Of a request."""
        old = layout.get(spec.name, Workload(spec, {}, {}))
        adds = quotas.usage(spec.each(len(self._fleet.nodes)))
        if quotas.tenant(self._fleet, old.spec) is quotas.tenant(self._fleet, spec):
            held = quotas.usage(old.replicas.values())
            adds = Counter({name: max(0, amount - held[name]) for name, amount in adds.items()})
        lacking = spec.fewest - len(old.replicas) - len(old.completed)
        return Want(spec, [] if spec.is_all else _vacant(spec, old)[: max(0, lacking)], adds, seq)

    def _want_of_short(self, workload):
        spec = workload.spec
        numbers = _vacant(spec, workload)[: None if spec.is_gang else 1]
        adds = quotas.usage(map(spec.of, _vacant(spec, workload) if spec.roles else numbers))
        return Want(spec, numbers, adds, inf, is_wary=workload.was_evicted)

    def _wants(self, layout):
        """Those that the searches can speak for."""
        for name, wait in self.waits.items():
            if name not in layout and self._fleet.now_s < wait.until_s:
                yield self.want_of(layout, wait.spec, wait.seq)
        failed = {name for (name, _), nodes in self._health.failed_on.items() if nodes}
        for name, workload in layout.items():
            is_short = len(workload.replicas) < workload.asked
            if is_short and name not in failed and name not in self.waits:
                yield self._want_of_short(workload)

    def _place(self, layout, want):
        standing = quotas.standing(self._fleet, layout, want.spec, want.adds)
        return -want.spec.priority, standing, want.seq

    def _ahead_of(self, layout, want):
        """The waiting requests that reserve, and come before it."""
        return [
            wait
            for name, wait in self.waits.items()
            if wait.spec.request.get("reserve") and name != want.spec.name
            if self._place(layout, self.want_of(layout, wait.spec, wait.seq))
            < self._place(layout, want)
        ]

    def _hold(self, wait, bound):
        """What it holds on each of its nodes: at least with `min`, and at most with `max`."""
        sizes = [each.needs for each in wait.spec.each()]
        count = 1 if bound is min else wait.spec.fewest - len(wait.reserved) + 1
        names = {name for size in sizes for name in size}
        if wait.spec.exact and bound is max:
            return dict.fromkeys({*names, "cpu", "memory", "disk", "gpu"}, inf)
        return {name: count * bound(size.get(name, 0) for size in sizes) for name in names}

    def _start_s(self, layout, wait, bound):
        """When the jobs on its nodes will have left that much free. Infinite if they never do."""
        hold, start_s = Counter(self._hold(wait, bound)), 0
        for name in filter(self._fleet.nodes.__contains__, wait.reserved):
            most = self._fleet.nodes[name].allocatable
            ends = [each for each in ends_in(layout) if each.node == name]
            ends.sort(key=lambda each: self._jobs.ends_s(each.spec) or inf)
            while any((quotas.usage(ends) + hold)[key] > most.get(key, 0) for key in +hold):
                start_s = max(start_s, (ends and self._jobs.ends_s(ends.pop(0).spec)) or inf)
                if start_s == inf:
                    return inf
        return start_s

    def _way(self, layout, want):
        if not (want.numbers and is_searchable(self._fleet, want.spec)):
            return None
        held = defaultdict(Counter)
        ends_s = self._jobs.ends_s(want.spec) or inf
        for wait in self._ahead_of(layout, want):
            is_known = self._start_s(layout, wait, max) < inf
            if not (is_known and ends_s <= self._start_s(layout, wait, min)):
                for node in wait.reserved:
                    held[node].update(self._hold(wait, max))
        return Fitting(self._fleet, layout, want, held, self.spared).find()

    def asleep(self, layout):
        for want in self._wants(layout):
            if way := self._way(layout, want):
                yield Complaint("asleep", f"{want.spec.name} could be placed {way}")

    def check_answer(self, layout, spec, victims):
        """Of a request for a new workload. `victims` is None if it was not placed."""
        want = self.want_of(layout, spec)._replace(is_asked=True)
        if victims is not None and spec.count != 1:
            return
        way = self._way(layout, want)
        if way and victims is None:
            yield Complaint("refused", f"{spec.name} could have been placed {way}")
        elif way and price_of(way.victims) < price_of(victims):
            yield Complaint("dear_victims", f"{spec.name} would have cost less {way}")

    def check_turn(self, layout, spec, wait):
        """It was waiting or short, and gets room now. Nobody before it could have used any."""
        own = (
            self.want_of(layout, spec, wait.seq) if wait else self._want_of_short(layout[spec.name])
        )
        place = self._place(layout, own)
        for want in self._wants(layout):
            is_earlier = want.spec.name != spec.name and self._place(layout, want) < place
            # A reservation may have picked other nodes since it was listed.
            is_free = is_earlier and not self._ahead_of(layout, want)
            if is_free and (way := self._way(layout, want)):
                said = f"{spec.name} got room before {want.spec.name}, which fitted {way}"
                yield Complaint("order", said)

    def note_arrivals(self, before, plan, seq):
        """`seq` is the workload's place among equals, and `before` still has any victims."""
        (name,) = plan.causes
        spec = plan.after[name].spec
        grown = [each for each in plan.arrived + plan.kept if _growth(plan, each)]
        grown = [each for each in grown if each.node in self._fleet.reserved]
        if spec.is_all or not grown:
            return
        asked = self.want_of(before, spec, seq)
        # Its standing can be read with or without what it adds, and before or after evicting.
        wants = asked, asked._replace(adds=dict.fromkeys(asked.adds, 0))
        aheads = [self._ahead_of(each, want) for each in (before, plan.before) for want in wants]
        for wait in aheads[0]:
            if all(wait in ahead for ahead in aheads) and not self._backfills(before, spec, wait):
                self._intrusions += [(wait, each) for each in self._intrusion(plan, grown, wait)]

    def _backfills(self, layout, spec, wait):
        if self._start_s(layout, wait, min) == inf or not spec.run_s:
            return False
        return self._jobs.ends_s(spec) <= self._start_s(layout, wait, max)

    def _intrusion(self, plan, bookings, wait):
        hold = self._hold(wait, min)
        for booking in (each for each in bookings if each.node in wait.reserved):
            use = quotas.usage(each for each in ends_in(plan.after) if each.node == booking.node)
            most = self._fleet.nodes[booking.node].allocatable
            for name in _growth(plan, booking):
                if hold.get(name) and use[name] + hold[name] > most.get(name, 0):
                    said = f"{plan.tell(booking)}, in the {name} that {wait.spec.name} holds"
                    yield Complaint("reserved", said)


def _vacant(spec, workload):
    taken = workload.replicas.keys() | workload.completed
    return [number for number in range(spec.count) if number not in taken]


def _growth(plan, booking):
    former = find_on(plan.before, booking.replica, booking.node)
    had = former.needs if former else {}
    return [name for name, need in booking.needs.items() if need > had.get(name, 0)]
