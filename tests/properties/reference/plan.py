"""Works out one workload's set of replicas, in the world itself."""

from itertools import count, islice

from tests.properties.reference import rules
from tests.properties.reference.judge import Judge
from tests.properties.reference.removal import Removal
from tests.properties.reference.shortage import missing_everywhere, vacancies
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
        self.old = dict(workload.replicas)
        self.first_placed = self.first_failed = None
        self.kept, self.breaches = set(), set()
        self.searched = self.crowded_out = False

    def judge(self):
        return Judge(self.world, self.workload, self.sites)

    def book(self, number, node, pinned=False):
        self.workload.replicas[number] = Replica(node, self.world.now_s, pinned)

    def vacant(self):
        if self.workload.everywhere:
            return vacancies(self.workload, self.sites).total()
        return self.workload.count - len(self.workload.replicas)

    def missing(self):
        return missing_everywhere(self.judge()) if self.workload.everywhere else self.vacant()

    def warnings(self):
        """For each warning of a request, the words that it must contain."""
        named = {*self.workload.spec.get("nodes", []), self.workload.spec.get("target")} - {None}
        unknown = {(name,) for name in named - self.sites.keys()}
        unknown |= {("no node has the label", key) for key in self.absent_topologies()}
        return sorted({*self.change_warnings(), *self.breaches, *unknown, *self.idle_target()})

    def absent_topologies(self):
        spec = self.workload.spec
        entries = (*spec.get("spread", ()), *spec.get("affinity", ()))
        used = {entry.get("topology", "node") for entry in entries} if self.sites else set()
        return used - {"node", *(key for site in self.sites.values() for key in site.labels)}

    def change_warnings(self):
        """Those that a decision has even if nobody asked for it."""
        judge = self.judge()
        new = set(self.workload.nodes()) - {replica.node for replica in self.old.values()}
        unverified = {(n, "unverified") for n in new if judge.room(self.sites[n]).unverified()}
        return sorted(unverified | self.evictors())

    def idle_target(self):
        target, replicas = self.workload.spec.get("target"), self.workload.replicas
        arrived = any(n not in self.old or self.old[n].node != r.node for n, r in replicas.items())
        if target and not arrived and set(self.workload.nodes()) - {target}:
            return {("target", "workload.move")}
        return set()

    def evictors(self):
        """The pools that took an "all" workload off a node."""
        if not self.workload.everywhere:
            return set()
        left = {replica.node for replica in self.old.values()} - set(self.workload.nodes())
        return {("pool", pool) for node in left for pool in self.sites[node].pools_against()}

    def carry_out(self, before):
        """Replaces `before`, which may be None. False if the request must be rejected."""
        workload = self.workload
        self.old = before.replicas if before else {}
        if workload.spec.get("profile", "default") not in {"default", *self.world.profiles}:
            return False
        if before and workload.asks_nothing_new(before):
            self.keep_in_place(before)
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
            if self.crowded_out and "min_replicas" not in workload.spec:
                return False
            self.grow()
        else:
            self.scale_down()
            self.grow(refused[: self.vacant()])
            self.mend_skew()
        return len(workload.replicas) >= workload.least

    def keep_in_place(self, before):
        """Readmission is only rehearsed, to learn which replicas are best removed."""
        workload = self.workload
        workload.replicas = {n: replica for n, replica in self.old.items() if replica.pinned}
        misplaced = self.readmit(before)
        workload.replicas = dict(self.old)
        if not workload.everywhere:
            self.scale_down(misplaced)
        self.grow()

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
        failed = set(judge.failures(site, staying=True)) - excused
        self.crowded_out |= bool(failed) and failed <= {"exact", *judge.room(site).checked}
        return not failed

    def scale_down(self, misplaced=()):
        removal = Removal(self.world, self.workload, self.sites, misplaced, self.witness)
        for number in removal.surplus():
            del self.workload.replicas[number]

    def shed(self):
        """Takes an "all" workload off the nodes that are no longer selected."""
        for number, replica in list(self.workload.replicas.items()):
            if set(self.sites[replica.node].failed) - {"cordoned", "offline"}:
                del self.workload.replicas[number]

    def grow(self, moving=()):
        replicas = self.workload.replicas
        free = (number for number in count() if number not in replicas and number not in moving)
        numbers = [*moving, *islice(free, self.vacant() - len(moving))]
        if self.workload.everywhere and not replicas and not numbers:
            self.first_failed = self.judge().account(self.explain)
        for placed, number in enumerate(numbers):
            if not self.place(number):
                if not self.workload.everywhere:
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
        if len(claimed) >= enough and self.adopt(claimed):
            return
        larger = len(numbers) >= enough and self.any_set(numbers, enough, [], set())
        assert not (larger and self.witness is not None), f"the search missed {replicas}"
        if not larger:
            replicas.update(greedy)

    def adopt(self, numbers):
        """Books the witness if it is valid. It may belong to a later decision."""
        replicas, sites = self.workload.replicas, [self.sites.get(self.witness[n]) for n in numbers]
        is_valid = all(sites)
        for number, site in zip(numbers, sites, strict=True):
            if is_valid := is_valid and not self.judge().refusal(site, skew=False):
                self.book(number, site.name)
        if is_valid and not any(map(self.judge().is_skewed_at, sites)):
            self.searched = True
            return True
        for number in numbers:
            replicas.pop(number, None)
        return False

    def any_set(self, numbers, enough, used, tried):
        """Books `enough` or more of `numbers` if it can. On a large fleet it may give up.

        Skew is judged on the whole set, which no order of single steps need lead to.
        """
        held = tuple(sorted(self.workload.nodes()))
        if held in tried or len(tried) * len(self.sites) > SEARCH_VERDICTS:
            return False
        tried.add(held)
        judge = self.judge()
        if len(used) >= enough and not any(map(judge.is_skewed_at, used)):
            return True
        if len(used) == len(numbers):
            return False
        open_sites = [site for site in self.sites.values() if not judge.refusal(site, skew=False)]
        for site in sorted(open_sites, key=judge.rank):
            self.book(numbers[len(used)], site.name)
            if self.any_set(numbers, enough, [*used, site], tried):
                return True
            del self.workload.replicas[numbers[len(used)]]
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
