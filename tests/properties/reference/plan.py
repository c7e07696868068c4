"""Works out one workload's set of replicas, in the world itself."""

from collections import Counter
from itertools import count, islice

from tests.properties.reference import rules
from tests.properties.reference.judge import Judge
from tests.properties.reference.site import Site
from tests.properties.reference.world import Replica

SEARCH_VERDICTS = 1500


class Plan:
    """`witness` is the set that the engine chose, as nodes by replica number.

    After a dead end any valid set is right, so only then is the witness checked and adopted.
    """

    def __init__(self, world, workload, witness=None, explain=1):
        self.world, self.workload, self.witness, self.explain = world, workload, witness, explain
        group = rules.group_of(world.rules.values(), workload.name)
        self.sites = {name: Site(world, n, workload, group) for name, n in world.nodes.items()}
        self.old = {}
        self.first_placed = self.first_failed = None
        self.kept, self.breaches = set(), set()
        self.searched = False

    def judge(self):
        return Judge(self.world, self.workload, self.sites)

    def book(self, number, node, pinned=False):
        self.workload.replicas[number] = Replica(node, self.world.now_s, pinned)

    def missing(self):
        workload = self.workload
        if not workload.everywhere:
            return workload.count - len(workload.replicas)
        held = Counter(workload.nodes())
        wanted = [site.name for site in self.sites.values() if not site.failed]
        return sum(max(0, workload.per_node - held[name]) for name in wanted)

    def warnings(self):
        """For each warning, the words that it must contain."""
        judge, spec = self.judge(), self.workload.spec
        new = set(self.workload.nodes()) - {replica.node for replica in self.old.values()}
        unverified = {(n, "unverified") for n in new if judge.room(self.sites[n]).unverified()}
        named = {*spec.get("nodes", []), spec.get("target")} - {None}
        return sorted(self.breaches | unverified | {(n,) for n in named - self.sites.keys()})

    def carry_out(self, before):
        """Replaces `before`, which may be None. False if the request must be rejected."""
        workload = self.workload
        self.old = before.replicas if before else {}
        if workload.spec.get("profile", "default") not in {"default", *self.world.profiles}:
            return False
        if before and before.spec == workload.spec:
            workload.replicas = dict(self.old)
            self.grow()
            return len(workload.replicas) >= workload.least
        if not set(workload.pins) <= self.sites.keys():
            return False
        for number, node in enumerate(workload.pins):
            self.breaches |= {(node, check) for check in self.judge().failures(self.sites[node])}
            self.book(number, node, pinned=True)
            if number in self.old and self.old[number].node == node:
                workload.replicas[number] = self.old[number]._replace(pinned=True)
        refused = self.readmit(before)
        if workload.everywhere:
            self.grow()
        else:
            self.grow(self.scale_down(refused))
            self.mend_skew()
        return len(workload.replicas) >= workload.least

    def readmit(self, before):
        """Keeps the old replicas that still pass, and returns the numbers of the others."""
        refused = []
        for number, replica in sorted(self.old.items()):
            if number in self.workload.replicas:
                continue
            if self.may_stay(self.sites[replica.node], before):
                self.workload.replicas[number] = replica._replace(pinned=False)
                self.kept.add(number)
            else:
                refused.append(number)
        return refused

    def may_stay(self, site, before):
        workload, judge = self.workload, self.judge()
        if workload.everywhere and workload.nodes().count(site.name) >= workload.per_node:
            return False
        excused = {"cordoned", "offline", "unverified"} | {
            name
            for name in judge.room(site).checked
            if workload.needs.get(name, 0) <= before.needs.get(name, 0)
        }
        return set(judge.failures(site, staying=True)) <= excused

    def scale_down(self, refused):
        """Removes the surplus, and returns the refused numbers that are still wanted."""
        replicas = self.workload.replicas
        while len(replicas) > self.workload.count:
            unpinned = [number for number in replicas if not replicas[number].pinned]
            del replicas[max(unpinned, key=self.dispensability)]
        return refused[: self.missing()]

    def dispensability(self, number):
        site = self.sites[self.workload.replicas[number].node]
        nodes = self.workload.nodes()
        zones = [self.sites[name].domain("zone") for name in nodes]
        return (site.node.offline, zones.count(site.domain("zone")), nodes.count(site.name), number)

    def shed(self):
        """Takes an "all" workload off the nodes that are no longer selected."""
        for number, replica in list(self.workload.replicas.items()):
            if set(self.sites[replica.node].failed) - {"cordoned", "offline"}:
                del self.workload.replicas[number]

    def grow(self, moving=()):
        replicas = self.workload.replicas
        free = (number for number in count() if number not in replicas and number not in moving)
        numbers = [*moving, *islice(free, self.missing() - len(moving))]
        if self.workload.everywhere and not replicas and not numbers:
            self.first_failed = self.judge().account(self.explain)
        for placed, number in enumerate(numbers):
            if not self.place(number):
                if placed and not self.workload.everywhere:
                    self.search(numbers, placed)
                return

    def place(self, number):
        judge = self.judge()
        best = judge.eligible()
        if not best:
            self.first_failed = self.first_failed or judge.account(self.explain)
            return False
        self.first_placed = self.first_placed or judge.account(self.explain)
        self.book(number, best[0].name)
        return True

    def search(self, numbers, placed):
        """Looks for a larger set than the `placed` that were found one after another."""
        replicas = self.workload.replicas
        greedy = {number: replicas.pop(number) for number in numbers[:placed]}
        enough = max(placed + 1, self.workload.least - len(replicas))
        claimed = [number for number in numbers if number in (self.witness or {})]
        if len(claimed) >= enough:
            self.adopt(claimed)
            return
        larger = self.any_set(numbers[:enough], set())
        assert not (larger and self.witness is not None), f"the search missed {replicas}"
        if not larger:
            replicas.update(greedy)

    def adopt(self, numbers):
        self.searched = True
        for number in numbers:
            site = self.sites[self.witness[number]]
            refusal = self.judge().refusal(site)
            assert not refusal, f"the search put replica {number} on {site.name} despite {refusal}"
            self.book(number, site.name)

    def any_set(self, numbers, tried):
        """Books all of `numbers` if it finds a way to. On a large fleet it may give up."""
        if not numbers:
            return True
        held = tuple(sorted(self.workload.nodes()))
        if held in tried or len(tried) * len(self.sites) > SEARCH_VERDICTS:
            return False
        tried.add(held)
        for site in self.judge().eligible():
            self.book(numbers[0], site.name)
            if self.any_set(numbers[1:], tried):
                return True
            del self.workload.replicas[numbers[0]]
        return False

    def mend_skew(self):
        replicas = self.workload.replicas
        kept = self.kept & replicas.keys()
        while (number := self.most_skewed(kept)) is not None:
            kept.remove(number)
            del replicas[number]
            self.place(number)

    def most_skewed(self, kept):
        judge = self.judge()
        for (entry, counts), limit in zip(judge.spread, judge.skew_limits, strict=True):
            sites = {number: self.sites[self.workload.replicas[number].node] for number in kept}
            crowds = [(counts[site.domain(entry["topology"])], n) for n, site in sites.items()]
            if crowds and max(crowds)[0] > limit:
                return max(crowds)[1]
        return None
