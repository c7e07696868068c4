"""What holds of any cell at rest."""

from collections import Counter

from tests.properties.lifecycle.drivers import ask, drain_outputs, never
from tests.properties.lifecycle.ledger import cell_from, orders, routing

UNSURVIVABLE = "zone_loss_unsurvivable"
PLAIN_KINDS = (
    "node_offline",
    "node_flapping",
    "rollout_stalled",
    "zone_offline",
    "mass_outage",
    "replicas_missing",
    "node_overdrawn",
    "rule_conflict",
)


def successor(cell, records):
    """A newly led copy, told which nodes are lost: by itself it would start their delay again."""
    copy = cell_from(records)
    copy.lead(cell.state.now_ms)
    lost = [copy.state.fleet.by_name[h.name] for h in cell.scheduler.liveness.lost]
    copy.scheduler.liveness.lost.update(lost)
    return copy


def check_cell(cell, ledger):
    nodes, listing = ask(cell, "nodes")["nodes"], ask(cell, "workloads")
    risks = {risk["key"]: risk for risk in ask(cell, "risks")["risks"]}
    _check_decisions(listing, ledger)
    _check_bookings(nodes, ledger)
    assert _each(routing, risks) == _each(routing, ledger.risks)
    plain = {key: risk["level"] for key, risk in risks.items() if risk["kind"] in PLAIN_KINDS}
    assert plain == dict(_plain_risks(cell, nodes, listing["workloads"]))
    copy = successor(cell, ledger.records)
    held = _held_by_budgets(cell)
    _check_successor(copy, held)
    _check_from_scratch(copy, risks, held)


def _held_by_budgets(cell):
    """The keys of their risks. Such a drain is reported after ten minutes, and it looks for room
    again only when the budget lets it go on, or a new leader tries it."""
    nodes = (node.name for node in cell.state.fleet.nodes)
    return {f"drain_blocked/{node}" for node in nodes if cell.scheduler.runner.first_held([node])}


def _each(read, by_key):
    return {key: read(value) for key, value in by_key.items()}


def _check_decisions(listing, ledger):
    def essence(workload):
        return orders(workload), workload["generation"], workload["needs"], workload["revision"]

    workloads = {workload["workload"]: workload for workload in listing["workloads"]}
    assert _each(essence, workloads) == _each(essence, ledger.workloads)
    assert {wait["workload"]: wait["request"] for wait in listing["waiting"]} == ledger.waiting


def booked(ledger):
    """By node and resource, with cpu in thousandths so that sums are exact."""
    sums = Counter()
    for node, needs in ledger.bookings():
        sums[node, "load"] += 1
        sums.update({(node, name): round(need * 1000) for name, need in needs.items()})
    return sums


def _check_bookings(nodes, ledger):
    expected, found = booked(ledger), Counter()
    for node in nodes:
        name = node["node"]
        found[name, "load"] = node["load"]
        found.update(
            {(name, resource): round(use * 1000) for resource, use in node["used"].items()}
        )
        if node["disk_free"] is not None:  # then more may be measured than is booked
            found[name, "disk"] = min(found[name, "disk"], expected[name, "disk"])
    assert found == expected


def is_over(node, resource, use):
    unknown = float("inf") if resource in ("cpu", "memory", "disk") else 0
    return use > node["allocatable"].get(resource, unknown)


def _plain_risks(cell, nodes, workloads):
    offline = {node["node"] for node in nodes if node["flapping"] or not node["online"]}
    for node in nodes:
        if node["flapping"]:
            yield f"node_flapping/{node['node']}", "warn"
        if node["node"] in offline:
            yield f"node_offline/{node['node']}", "info" if node["cordoned"] else "warn"
        if any(is_over(node, *use) for use in node["used"].items()):
            yield f"node_overdrawn/{node['node']}", "warn"
    alive = {node["zone"] for node in nodes if node["node"] not in offline}
    for zone in {node["zone"] for node in nodes} - alive - {None}:
        is_meant = all(node["cordoned"] for node in nodes if node["zone"] == zone)
        yield f"zone_offline/{zone}", "info" if is_meant else "critical"
    counted = {n["node"] for n in nodes if n["load"] > n["stopped"] or not n["cordoned"]}
    if len(offline & counted) >= 3 and len(offline & counted) > 0.55 * len(counted):
        yield "mass_outage/main", "critical"
    cordoned = {node["node"] for node in nodes if node["cordoned"]}
    for workload in workloads:
        state = cell.state.workloads[workload["workload"]]
        down = [each for each in workload["placements"] if not _is_running(each, state, offline)]
        if workload["missing"] or down:
            is_grave = _is_grave(workload, state.spec, down, cordoned)
            is_grave = is_grave and state.spec.run_s is None
            yield f"replicas_missing/{workload['workload']}", "critical" if is_grave else "warn"
        if (workload["rollout"] or {}).get("state") == "halted":
            yield f"rollout_stalled/{workload['workload']}", "warn"
    for conflict in ask(cell, "rules")["conflicts"]:
        yield from ((f"rule_conflict/{rule}", "warn") for rule in conflict["rules"])


def _is_grave(workload, spec, down, cordoned):
    needed = [each for each in down if spec.replicas != "all" or each["node"] not in cordoned]
    if spec.max_unavailable is not None:
        own, *_ = workload["budgets"]
        if workload["missing"] + len(needed) > own["max_unavailable"]:
            return True
    is_meant = not workload["missing"] and all("stopped" in each for each in down)
    return len(down) == len(workload["placements"]) and not is_meant


def _is_running(placed, workload, offline):
    if placed["node"] not in offline and "failed" not in placed:
        return True
    is_moving = "from" in placed and placed["from"] not in offline
    return is_moving and workload.old_ends[placed["replica"]].status.phase != "failed"


def _check_successor(copy, held):
    assert not (said := drain_outputs(copy)), f"this was left asleep: {said}"
    copy.assess(never)
    said = [output for output in drain_outputs(copy) if output.get("key") not in held]
    assert not said, f"a takeover published this: {said}"


def _as_found(risk):
    """A drain's last refusal counts the nodes as they were when it was last worth trying."""
    return risk | {"since": None} | ({"message": None} if risk["kind"] == "drain_blocked" else {})


def _check_from_scratch(copy, risks, held):
    def timeless(found):
        """Some risks need a time of watching, and the survey is checked by itself."""
        watched = ("drift", "moves_paused", UNSURVIVABLE)
        return [
            _as_found(risk)
            for risk in found
            if risk["kind"] not in watched and risk["key"] not in held
        ]

    lost = copy.scheduler.liveness.lost
    copy.load({"risks": dict.fromkeys(risks)})
    copy.lead(0)
    copy.scheduler.liveness.lost.update(lost)
    copy.settle(never)
    copy.assess(never)
    assert timeless(risks.values()) == timeless(ask(copy, "risks")["risks"])


def check_survey(cell, risks):
    """`risks` must name the zones in which query.fail strands a replica that may run elsewhere.

    Whether new nodes would take one that has ties or names its nodes is left to the examples.
    """
    state = cell.state
    certain = set()
    possible = set()
    zones = {zone["name"]: zone["node_ids"] for zone in ask(cell, "domains")["zones"]}
    for zone, names in zones.items():
        for entry in ask(cell, "fail", nodes=names)["placed"]:
            workload = state.workloads[entry["workload"]]
            is_open = state.scope(workload).failed == 0
            others = {node.zone for node in state.fleet.nodes if is_open[node.row]} - {zone, None}
            replica = workload.replicas[entry["replica"]]
            drain = replica.node.description.drain
            is_rebooted = replica.pinned and drain and drain.in_place  # unmovable only for now
            if "unplaced" in entry and workload.spec.movable and others:
                possible.add(zone)
                if _lacks_only_room(state, workload) and not is_rebooted:
                    certain.add(zone)
    assert certain <= {risk["zone"] for risk in risks if risk["kind"] == UNSURVIVABLE} <= possible


def _lacks_only_room(state, workload):
    spec = workload.spec
    is_free = not (spec.affinity or spec.spread or state.rules.ties(workload.name).members)
    is_matched = state.index.repelling(workload.labels) or state.index.attracting(workload.labels)
    return is_free and spec.nodes is None and not is_matched
