"""Checks and ranks every node for a workload's next replica."""

import math
from collections import Counter
from functools import cached_property

from tests.properties.reference import rules
from tests.properties.reference.room import MAY_BE_UNKNOWN, Room
from tests.properties.reference.site import EARLY_CHECKS, sets_aside
from tests.properties.reference.values import carries, matches

BEFORE_ROOM = (*EARLY_CHECKS, "exact", "unverified")
AFTER_ROOM = ("together", "apart", "workload_affinity", "workload_anti_affinity", "spread")


class Judge:
    """Good until a replica is added or removed anywhere."""

    def __init__(self, world, workload, sites):
        self.world, self.workload, self.sites = world, workload, sites
        self.residents = world.residents()
        self.rules = list(world.rules.values())
        self.group = rules.group_of(self.rules, workload.name)
        self.rivals = rules.rivalries(self.rules)
        self.spread = [
            (entry, self.spread_counts(entry)) for entry in workload.spec.get("spread", [])
        ]
        self.own = {
            topology: Counter(sites[name].domain(topology) for name in workload.nodes())
            for topology in ("node", "zone", "region", "provider")
        }

    def room(self, site):
        return Room(site.node, site.policy, self.residents[site.name], self.workload)

    def refusal(self, site, skew=True):
        """The first check that the node fails for a new replica, or None."""
        if self.workload.spec.get("target", site.name) != site.name:
            return min([*site.failed, "nodes"], key=EARLY_CHECKS.index)
        return next(self.failures(site, skew=skew), None)

    def failures(self, site, staying=False, skew=True):
        """Every failed check, in order. A `staying` replica skips the look-ahead and the skew."""
        yield from site.failed
        room = self.room(site)
        if room.exact and (room.residents or not room.is_exact_size()):
            yield "exact"
        if site.policy["reject_unknown"] and room.unverified():
            yield "unverified"
        if not self.workload.exact:
            yield from room.lacking()
        if len(self.group) > 1 and site.name not in (self.nodes_of(self.group) or [site.name]):
            yield "together"
        if self.beside_rival(site) or (not staying and self.strands_a_member(site)):
            yield "apart"
        if not all(self.is_near(site, *each) for each in self.companions):
            yield "workload_affinity"
        if any(site.domain(topology) in barred for topology, barred in self.barred):
            yield "workload_anti_affinity"
        if self.breaks_spread(site, skew and not staying):
            yield "spread"

    def nodes_of(self, group):
        workloads = self.world.workloads
        return {node for name in group if name in workloads for node in workloads[name].nodes()}

    def beside_rival(self, site):
        return any(site.name in self.nodes_of(rival) for rival in self.rivals.get(self.group, ()))

    def strands_a_member(self, site):
        groups = rules.linked(self.rivals, self.group)
        taken = {group: nodes for group in groups if (nodes := self.nodes_of(group))}
        unplaced = groups - taken.keys()
        if not unplaced - {self.group}:
            return False
        after = taken | {self.group: taken.get(self.group, set()) | {site.name}}
        for known in (self.world.nodes, None):
            if rules.assignable(self.rules, unplaced, taken, known):
                return not rules.assignable(self.rules, unplaced - {self.group}, after, known)
        return False

    def count(self, topology, workloads):
        """Replicas of these workloads in each labelled domain."""
        domains = (self.sites[name].domain(topology) for each in workloads for name in each.nodes())
        return Counter(domain for domain in domains if domain is not None)

    def occupied(self, entry):
        everyone = self.world.workloads.values()
        matching = [other for other in everyone if matches(entry["match"], other.labels)]
        return self.count(entry.get("topology", "node"), matching)

    @cached_property
    def companions(self):
        return [(e, self.occupied(e)) for e in self.workload.affinity("workload", required=True)]

    def is_near(self, site, entry, occupied):
        domain = site.domain(entry.get("topology", "node"))
        if not occupied and matches(entry["match"], self.workload.labels):
            return domain is not None
        return domain in occupied

    @cached_property
    def barred(self):
        """(topology, domains) that this workload avoids or that others keep it out of."""
        found = [
            (entry.get("topology", "node"), self.occupied(entry))
            for entry in self.workload.affinity("workload-anti", required=True)
        ]
        for other in self.world.workloads.values():
            for entry in other.affinity("workload-anti", required=True):
                if matches(entry["match"], self.workload.labels):
                    topology = entry.get("topology", "node")
                    found.append((topology, self.count(topology, [other])))
        return found

    def spread_counts(self, entry):
        counted = [self.workload]
        if "selector" in entry:
            everyone = self.world.workloads.values()
            counted = [other for other in everyone if carries(other.labels, entry["selector"])]
        return self.count(entry["topology"], counted)

    @cached_property
    def living(self):
        """The sites whose domains count as emptiest."""
        return [s for s in self.sites.values() if not s.failed and self.room(s).fits_if_empty()]

    def emptiest(self, entry, counts):
        domains = {site.domain(entry["topology"]) for site in self.living} - {None}
        return min((counts[domain] for domain in domains), default=math.inf)

    @cached_property
    def skew_limits(self):
        """For each spread entry, the most that its `max_skew` lets a domain hold."""
        return [self.emptiest(entry, counts) + max_skew(entry) for entry, counts in self.spread]

    def breaks_spread(self, site, skew):
        for (entry, counts), limit in zip(self.spread, self.skew_limits, strict=True):
            domain = site.domain(entry["topology"])
            after = counts[domain] + carries(self.workload.labels, entry.get("selector", {}))
            if domain is None or after > entry.get("max", after) or (skew and after > limit):
                return True
        return False

    def is_skewed_at(self, site):
        """Whether one of the node's domains already holds more than a `max_skew` allows."""
        limits = zip(self.spread, self.skew_limits, strict=True)
        return any(counts[site.domain(e["topology"])] > limit for (e, counts), limit in limits)

    @cached_property
    def preferences(self):
        return [
            (entry, self.occupied(entry), kind == "workload")
            for kind in ("workload", "workload-anti")
            for entry in self.workload.affinity(kind, required=False)
        ]

    def liking(self, site):
        held = [each for each in self.workload.affinity("node", required=False) if site.holds(each)]
        for entry, occupied, wanted in self.preferences:
            if (site.domain(entry.get("topology", "node")) in occupied) == wanted:
                held.append(entry)
        return sum(entry.get("weight", 1) for entry in held)

    def weight(self, site, headroom):
        """The sum of the profile's weighers, or None if one cannot weigh the node."""
        profile = self.world.profiles.get(self.workload.spec.get("profile", "default"), {})
        total = 0
        for weigher in profile.get("weighers", []):
            if weigher["name"] == "metric":
                value = site.node.metrics.get(weigher["args"]["name"])
            else:
                value = None if headroom is None else headroom / 10
            if value is None:
                return None
            total += value * weigher.get("multiplier", 1)
        return total

    def rank(self, site):
        """Lower is better."""
        room, policy = self.room(site), site.policy
        own = {topology: counts[site.domain(topology)] for topology, counts in self.own.items()}
        score = headroom = room.headroom()
        if headroom is not None and policy["strategy"] == "pack":
            score = 1000 - headroom
        return (
            not (self.workload.spec.get("prefer") == site.name and not own["node"]),
            -site.tier(),
            not any(sets_aside(pool, self.workload.labels) for pool in site.reservations),
            room.unverified(),
            -self.liking(site),
            own["zone"],
            own["region"] * policy["region_spread_weight"]
            + own["provider"] * policy["provider_spread_weight"],
            own["node"],
            highest_first(self.weight(site, headroom)),
            highest_first(score),
            len(room.residents),
            site.name,
        )

    def verdict(self, site):
        """The refusal, counting an "all" workload's full nodes under `spread`."""
        full = self.workload.everywhere and self.own["node"][site.name] >= self.workload.per_node
        return self.refusal(site) or ("spread" if full else None)

    def eligible(self):
        """Best first."""
        return sorted((s for s in self.sites.values() if not self.verdict(s)), key=self.rank)

    def nearness(self, site, check):
        """Orders refused nodes: the latest check, then the smallest shortfall, then the name."""
        if check in BEFORE_ROOM:
            return (0, -BEFORE_ROOM.index(check), 0, site.name)
        if check in AFTER_ROOM:
            return (-2, -AFTER_ROOM.index(check), 0, site.name)
        resources = [*MAY_BE_UNKNOWN, *sorted(self.workload.needs.keys() - MAY_BE_UNKNOWN)]
        return (-1, -resources.index(check), self.room(site).shortfall(check), site.name)

    def account(self, explain):
        best = self.eligible()
        refused = {site: check for site in self.sites.values() if (check := self.verdict(site))}
        misses = sorted(refused, key=lambda site: self.nearness(site, refused[site]))
        return {
            "eligible": len(best),
            "rejected": dict(Counter(refused.values())),
            "capacity_blocked": bool(set(refused.values()) - {*BEFORE_ROOM, *AFTER_ROOM}),
            "considered": [self.detail(s, refused.get(s)) for s in (best + misses)[:explain]],
        }

    def detail(self, site, check):
        room = self.room(site)
        shown = {"node": site.name, "eligible": not check, "load": len(room.residents)}
        shown["unverified"] = room.unverified()
        shown |= {"reason": check} if check else {"headroom_permille": room.headroom()}
        shown["dimensions"] = [
            {
                "name": name,
                "allocatable": plain(name, room.allocatable(name)),
                "need": plain(name, self.workload.needs.get(name, 0)),
                "free": plain(name, room.free(name)),
                "shortfall": plain(name, room.shortfall(name)),
            }
            for name in room.checked
            if name in self.workload.needs
        ]
        return shown


def max_skew(entry):
    return entry.get("max_skew", math.inf if "max" in entry else 1)


def highest_first(value):
    return (value is None, -(value or 0))


def plain(resource, amount):
    return amount / 1000 if resource == "cpu" else amount
