"""The dashboard of the fleet: what is there, how full is it, and what is at risk?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from .layout import lay_out
from .panels import Panel, chart, figure, stack, timeline
from .promql import gauge, rate

_RESOURCES = (
    ("CPU", "cpu_cores", "suffix: cores"),
    ("Memory", "memory_bytes", "bytes"),
    ("Disk", "disk_bytes", "bytes"),
    ("GPU", "gpus", "short"),
)


def build() -> Dashboard:
    sections = {
        "Now": [_now()],
        "Risks and waiting": [_trouble()],
        "Rollouts and maintenance": [_changes()],
        "Sharing": [_sharing()],
        "Nodes": [_nodes()],
        "Capacity and use": [_resource(*each) for each in _RESOURCES],
        "GPU cards": [_cards()],
    }
    return lay_out("Fleet", "A cell's nodes, how full they are, and what is at risk.", sections)


def _now() -> list[Panel]:
    return [
        figure("Nodes", "All known nodes, in any state.", f"sum({gauge('nodes', by='state')})"),
        figure(
            "Offline",
            "Nodes that are silent or not ready.",
            gauge("nodes", 'state="offline"'),
            base="green",
            orange=1,
        ),
        figure(
            "Out of service",
            "Online nodes that are cordoned or draining.",
            "sum({})".format(gauge("nodes", 'state=~"cordoned|draining"', by="state")),
        ),
        figure("Workloads", "Workloads that exist.", gauge("workloads")),
        figure("Replicas", "Replicas that are placed, on offline nodes too.", gauge("replicas")),
        figure(
            "Waiting",
            "Requests that wait for room.",
            gauge("waiting_requests"),
            base="green",
            orange=1,
        ),
        figure("Critical risks", "Something is down now.", _risks("critical"), base="green", red=1),
        figure("Warnings", "Risks at the level `warn`.", _risks("warn"), base="green", orange=1),
    ]


def _risks(level: str) -> str:
    by_kind = gauge("risks_firing", f'level="{level}"', by="kind")
    return f"sum({by_kind})"


def _trouble() -> list[Panel]:
    return [
        stack(
            "Risks by kind",
            "`query.risks` names their subjects, and the runbook has an action for each kind.",
            {"{{kind}} ({{level}})": f"{gauge('risks_firing', by='kind, level')} > 0"},
        )
        .no_value("None firing")
        .decimals(0),
        chart(
            "Waiting requests",
            "Requests with `wait_s` that have found no room yet.",
            {"waiting": gauge("waiting_requests")},
        ).decimals(0),
        timeline(
            "Moves",
            "While the policy has `pause_moves`, no node is drained and no lost replica replaced.",
            {"moves": gauge("moves_paused")},
            allowed="green",
            paused="orange",
        ),
    ]


def _changes() -> list[Panel]:
    return [
        stack(
            "Rollouts by state",
            "A paused one waits to be promoted. A halted one raises `rollout_stalled`.",
            {"{{state}}": gauge("rollouts", by="state")},
        ).decimals(0),
        chart(
            "Replicas out of service",
            "Unavailable ones are those under a budget. Stopped ones wait for an uncordon.",
            {"unavailable": gauge("unavailable_replicas"), "stopped": gauge("stopped_replicas")},
        ).decimals(0),
        chart(
            "Budgets",
            "A spent budget allows no more disruptions, so drains and rollouts wait for it.",
            {"{{state}}": gauge("budgets", by="state")},
        ).decimals(0),
        chart(
            "Flapping nodes",
            "Nodes that keep going offline, and take no replicas until they are steady.",
            {"flapping": gauge("flapping_nodes")},
        ).decimals(0),
    ]


def _sharing() -> list[Panel]:
    return [
        chart(
            "Quotas",
            "One that is borrowing is over its guarantee. `placerd usage` names them.",
            {"{{state}}": gauge("quotas", by="state"), "borrowing": gauge("borrowing_tenants")},
        ).decimals(0),
        stack(
            "Evicted replicas",
            "A moved one found another node. A removed one is missing until there is room.",
            {"{{fate}}": rate("evicted_replicas_total", by="fate")},
            "ops",
        ),
        chart(
            "Reservations",
            "Waiting requests that hold room as it comes free, and the nodes that they hold it on.",
            {"requests": gauge("reservations"), "nodes": gauge("reserved_nodes")},
        ).decimals(0),
        chart(
            "Longest wait",
            "The age of the oldest waiting request. `placerd queue` says what it waits for.",
            {"oldest": gauge("longest_wait_seconds")},
            "s",
        ),
    ]


def _nodes() -> list[Panel]:
    online = f"{_by_zone('online_nodes')} / {_by_zone('nodes')}"
    return [
        stack(
            "Nodes by state",
            "Each node is in one state, and `offline` comes before the others.",
            {"{{state}}": gauge("nodes", by="state")},
        ).decimals(0),
        chart(
            "Online share by zone",
            "The share of each zone's nodes that are online.",
            {"{{zone}}": online},
            "percentunit",
        ).max(1),
        stack(
            "Replicas by zone",
            "Nodes without a zone are under `none`, and zones past `metric_zones` under `other`.",
            {"{{zone}}": _by_zone("replicas")},
        ).decimals(0),
    ]


def _resource(name: str, metric: str, unit: str) -> list[Panel]:
    used, allocatable = _by_zone(f"used_{metric}"), _by_zone(f"allocatable_{metric}")
    share = f"{used} / ({allocatable} > 0)"
    return [
        chart(
            f"{name}: whole cell",
            "Allocatable is capacity after overcommit and reserves, offline nodes included.",
            {"in use": f"sum({used})", "allocatable": f"sum({allocatable})"},
            unit,
        ),
        chart(
            f"{name}: share in use by zone",
            "In use over allocatable. Above 100%, the zone is overdrawn.",
            {"{{zone}}": share},
            "percentunit",
        )
        .axis_soft_max(1)
        .no_value("No node reports any"),
        stack(
            f"{name}: unused by zone",
            "Allocatable less what is in use. Offline and cordoned nodes count, yet take nothing.",
            {"{{zone}}": f"clamp_min({allocatable} - {used}, 0)"},
            unit,
        ),
    ]


def _cards() -> list[Panel]:
    free, stranded = _by_zone("free_gpus"), _by_zone("stranded_gpus")
    return [
        chart(
            "Free GPU",
            "On healthy cards of nodes that take replicas. `placerd gpus` shows each card.",
            {"free": f"sum({free})", "of which stranded": f"sum({stranded})"},
        ),
        stack(
            "Stranded GPU by zone",
            "Free GPU that one more replica, typical of the cell's, could not use.",
            {"{{zone}}": stranded},
        ),
        stack(
            "Unhealthy cards by zone",
            "Cards that are reported unhealthy, or are held and no longer listed.",
            {"{{zone}}": _by_zone("unhealthy_gpus")},
        ).decimals(0),
    ]


def _by_zone(name: str) -> str:
    return gauge(f"zone_{name}", by="zone")
