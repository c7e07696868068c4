"""Which replicas a scale-down removes, by trying the sets that it could keep."""

from collections import Counter
from itertools import combinations
from math import comb

from tests.properties.reference.judge import Judge, max_skew
from tests.properties.reference.values import carries

MOST_SETS = 5000


class Removal:
    """`misplaced` are the numbers that readmission would refuse.

    With too many sets to try, it tries only the one that the `witness` kept; see `Plan`.
    """

    def __init__(self, world, workload, sites, misplaced, witness):
        self.workload, self.misplaced, self.witness = workload, misplaced, witness or {}
        self.sites = {number: sites[replica.node] for number, replica in workload.replicas.items()}
        self.pinned = {number for number, replica in workload.replicas.items() if replica.pinned}
        self.judge = Judge(world, workload, sites)

    def surplus(self):
        held, choices = set(self.sites), self.choices()
        while len(held) > self.workload.count:
            spare = [
                n for n in held - self.pinned if not choices or any(n not in c for c in choices)
            ]
            number = max(spare, key=lambda number: self.dispensability(number, held))
            held.remove(number)
            choices = [kept for kept in choices if number not in kept]
        return self.sites.keys() - held

    def dispensability(self, number, held):
        site, others = self.sites[number], [self.sites[each] for each in held]
        return (
            number in self.misplaced,
            site.node.offline,
            site.node.cordoned and not site.node.offline,
            sum(other.domain("zone") == site.domain("zone") for other in others),
            others.count(site),
            number,
        )

    def choices(self):
        """The sets that keep the spreads. With none, the spreads have no say."""
        if not self.judge.spread or len(self.sites) <= self.workload.count:
            return []
        free, wanted = self.sites.keys() - self.pinned, self.workload.count - len(self.pinned)
        if comb(len(free), wanted) <= MOST_SETS:
            sets = [self.pinned.union(some) for some in combinations(free, wanted)]
        else:
            stayed = {n for n, site in self.sites.items() if self.witness.get(n) == site.name}
            sets = [stayed] if len(stayed) == self.workload.count else []
        judged = [(kept, self.excesses(kept)) for kept in sets]
        now = self.excesses(self.sites)
        return [kept for kept, excesses in judged if not any(excesses)] or [
            kept
            for kept, excesses in judged
            if all(after <= before for after, before in zip(excesses, now, strict=True))
        ]

    def excesses(self, kept):
        """How far past each limit the fullest domain that holds one of `kept` would be."""
        found = []
        for entry, counts in self.judge.spread:
            domains = {n: site.domain(entry["topology"]) for n, site in self.sites.items()}
            if carries(self.workload.labels, entry.get("selector", {})):
                counts = counts - Counter(domains[n] for n in domains if n not in kept)
            fullest = max((counts[domains[number]] for number in kept), default=0)
            found.append(max(0, fullest - entry.get("max", fullest)))
            found.append(max(0, fullest - self.judge.emptiest(entry, counts) - max_skew(entry)))
        return found
