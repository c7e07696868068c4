"""The cell at a glance, for metrics."""

from collections import Counter

from placerd.core.exchange import Stats, ZoneStats
from placerd.core.risks.kinds import LEVELS
from placerd.core.state import State
from placerd.placement.hosts import Host

_RESOURCES = {"cpu": 1000, "memory": 1, "disk": 1, "gpu": 1}  # each with its held units to one


def _state_of(host: Host) -> str:
    if not host.online:
        return "offline"
    if host.node.drain:
        return "draining"
    return "cordoned" if host.node.cordoned else "online"


def take_stats(state: State) -> Stats:
    by_zone: dict[str | None, list[Host]] = {}
    for host in state.fleet.hosts:
        by_zone.setdefault(host.zone, []).append(host)
    zones = {zone: _zone_stats(hosts) for zone, hosts in by_zone.items()}
    nodes = dict.fromkeys(("online", "offline", "cordoned", "draining"), 0)
    nodes.update(Counter(map(_state_of, state.fleet.hosts)))
    risks = {(kind, level): 0 for kind, levels in LEVELS.items() for level in levels}
    risks.update(Counter((r.kind, r.level) for of in state.firing.values() for r in of.values()))
    replicas = sum(zone.replicas for zone in zones.values())
    return Stats(nodes, zones, risks, len(state.workloads), replicas, len(state.waits))


def _zone_stats(hosts: list[Host]) -> ZoneStats:
    stats = ZoneStats(len(hosts), sum(h.online for h in hosts), sum(len(h.replicas) for h in hosts))
    for name, unit in _RESOURCES.items():
        if reporting := [host for host in hosts if name in host.allocatable]:
            stats.allocatable[name] = sum(host.allocatable[name] for host in reporting) / unit
            stats.used[name] = sum(host.in_use(name) for host in reporting) / unit
    return stats
