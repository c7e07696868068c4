"""How many replicas an "all" workload is missing."""

import math
from collections import Counter

from tests.properties.reference.judge import max_skew
from tests.properties.reference.values import carries, matches


def vacancies(workload, sites):
    """For each node that passes checks 1 to 9, how many it holds fewer than `per_node`."""
    held = Counter(workload.nodes())
    return +Counter({s: workload.per_node - held[s.name] for s in sites.values() if not s.failed})


def missing_everywhere(judge):
    vacant = vacancies(judge.workload, judge.sites)
    possible = {site: count for site, count in vacant.items() if not is_ruled_out(judge, site)}
    wanted = {site: n for site, n in possible.items() if not judge.breaks_spread(site, skew=True)}
    totals = [sum(wanted.values())]
    for topology, places in ceilings(judge, possible):
        counts = by_domain(wanted, topology)
        totals.append(counts.pop(None, 0) + sum(min(n, places(d)) for d, n in counts.items()))
    return min(totals)


def is_ruled_out(judge, site):
    """Whatever is added elsewhere. Another workload's anti-affinity does not excuse it."""
    return judge.breaks_spread(site, skew=False) or any(
        site.domain(entry.get("topology", "node")) in judge.occupied(entry)
        for entry in judge.workload.affinity("workload-anti", required=True)
    )


def ceilings(judge, vacant):
    """For each limit that counts its own replicas: a topology, and what a domain could yet take."""
    labels = judge.workload.labels
    for entry in judge.workload.affinity("workload-anti", required=True):
        if matches(entry["match"], labels):
            yield entry.get("topology", "node"), lambda domain: 1
    for entry, counts in judge.spread:
        if carries(labels, entry.get("selector", {})):
            filled = counts + by_domain(vacant, entry["topology"])
            most = min(entry.get("max", math.inf), judge.emptiest(entry, filled) + max_skew(entry))
            yield entry["topology"], lambda domain, most=most, counts=counts: most - counts[domain]


def by_domain(counts, topology):
    found = Counter()
    for site, count in counts.items():
        found[site.domain(topology)] += count
    return found
