"""Runs that test one promise each, by asking the engine more than the story does."""

from tests.support.oracle.bookings import find, find_old_end
from tests.support.oracle.ties import are_tied
from tests.support.stories.run import Run, answer_to

COMMANDS = ("policy.", "node.", "pool.", "rule.", "budget.", "quota.")
COMMANDS += tuple(
    f"workload.{verb}" for verb in ("rebalance", "move", "promote", "revert", "restart")
)


def _decisions(outputs):
    return [output for output in outputs if output["type"] == "decision"]


def _listed(decisions, field):
    return [
        {"workload": one["workload"]} | each for one in decisions for each in one.get(field, ())
    ]


def _journeys(moves):
    """Where each replica starts and ends, so that going back and on again may be one move."""
    found = {}
    for move in moves:
        replica = f"{move['workload']}/{move['replica']}"
        origin, _ = found.get(replica, (move["from"], None))
        found[replica] = origin, move["to"]
    return {replica: ends for replica, ends in sorted(found.items()) if ends[0] != ends[1]}


class DryRuns(Run):
    """A dry run of any command lists exactly the moves that the command then starts."""

    kinds = ("dry_run",)

    def play(self, event):
        if "id" not in event or not event["type"].startswith(COMMANDS):
            self.send(event)
            return
        foreseen = self.probe(event | {"dry_run": True})
        if published := _decisions(self.steps[-1].outputs):
            self.complain("dry_run", f"it published a decision about {published[0]['workload']}")
        outputs = self.send(event)
        if foreseen:
            self._compare(foreseen, answer_to(event, outputs), _decisions(outputs))
        if foreseen and event["type"] == "workload.rebalance":
            self._check_rebalance(answer_to(event, outputs), _decisions(outputs))

    def _compare(self, foreseen, ack, decisions):
        if foreseen["outcome"] != ack.get("outcome"):
            self.complain("dry_run", f"it was {foreseen['outcome']}, then {ack.get('outcome')}")
        listed = _journeys(foreseen.get("moves", ()))
        made = _journeys(_listed(decisions, "moves"))
        if listed != made:
            self.complain("dry_run", f"it listed {listed}, but the command made {made}")

    def _check_rebalance(self, ack, decisions):
        """The real ack may leave out what the rebalance only set off."""
        listed = _journeys(ack.get("moves", ()))
        own = _journeys(_listed([one for one in decisions if one["cause"] == "rebalance"], "moves"))
        if listed not in (own, _journeys(_listed(decisions, "moves"))):
            self.complain("dry_run", f"the ack lists {listed}, but the rebalance made {own}")


class Explanations(Run):
    """`query.explain` agrees with the engine's next choice."""

    kinds = ("explain",)

    def play(self, event):
        if event["type"] == "workload.place" and event["workload"] not in self.oracle.layout:
            self._check_first_replica(event)
        if event["type"] == "replica.status" and event["state"] == "failed":
            self._check_retry(event)
        else:
            self.send(event)
        if event["type"] in ("clock", "workload.place", "node.uncordon"):
            self._check_short_workloads()

    def _eligible(self, workload, **more):
        question = {"type": "query.explain", "workload": workload} | more
        nodes = list(self.oracle.fleet.nodes)
        return {node for node in nodes if self.probe(question | {"node": node}).get("eligible")}

    def _check_first_replica(self, event):
        """A request for one replica is explained as its preview considers the nodes."""
        if event.get("replicas", 1) != 1 or "pin" in event:
            return
        preview = self.probe(event | {"dry_run": True, "explain": 1000})
        if "considered" not in preview:
            return
        place = {
            key: value for key, value in event.items() if key not in ("type", "id", "workload")
        }
        explained = self._eligible(event["workload"], place=place)
        found = {each["node"] for each in preview["considered"] if each["eligible"]}
        if explained != found:
            self.complain("explain", f"it allows {sorted(explained)}, the engine {sorted(found)}")

    def _check_short_workloads(self):
        """At rest, a workload that could grow has done so. So no node takes its next replica."""
        for name, workload in self.oracle.layout.items():
            spec = workload.spec
            if spec.is_all or len(workload.replicas) >= spec.request.get("replicas", 1):
                continue
            if self._has_failures(name) or self._is_waiting(name):
                continue
            if eligible := self._eligible(name):
                self.complain("explain", f"it allows {sorted(eligible)}, yet {name} stays short")

    def _has_failures(self, name):
        """A replica that was given up waits for a request, whatever nodes there are."""
        return any(nodes for (of, _), nodes in self.oracle.health.failed_on.items() if of == name)

    def _is_waiting(self, name):
        """Then the request that waits is what is explained."""
        waiting = self.probe({"type": "query.workloads"}).get("waiting", ())
        return any(wait["workload"] == name for wait in waiting)

    def _check_retry(self, event):
        """A sole replica that fails goes to a node that was called eligible, if there is one."""
        replica = event["workload"], event["replica"]
        booking = find(self.oracle.layout, replica)
        if booking is None or booking.node != event["node"] or not self._is_plain(booking):
            self.send(event)
            return
        eligible = self._eligible(event["workload"]) - {booking.node}
        retries = [one for one in _decisions(self.send(event)) if one["cause"] == "retry"]
        for move in _listed(retries[:1], "moves"):
            if move["to"] not in eligible:
                self.complain("explain", f"it allowed {sorted(eligible)}, not {move['to']}")
        is_given_up = _listed(retries[:1], "removed")
        if is_given_up and eligible and not self.oracle.health.is_spent(replica):
            self.complain("explain", f"it allowed {sorted(eligible)}, yet {booking} was given up")

    def _is_plain(self, booking):
        """Whether the next replica and this one's replacement must find the same nodes."""
        spec = booking.spec
        specs = [workload.spec for workload in self.oracle.layout.values()]
        return (
            spec.request.get("replicas", 1) == 1
            and spec.movable
            and not (booking.is_pinned or spec.limits or spec.away or "target" in spec.request)
            and not find_old_end(self.oracle.layout, booking.replica)
            and not any(are_tied(self.oracle.fleet, spec, other) for other in specs)
            and not any(limit.counts(other, spec) for other in specs for limit in other.limits)
            and not self._is_waiting(spec.name)
        )


def spelled_out(request):
    """Each way to say the same thing with one default written down, and a name for it."""
    defaults = {
        "replicas": 1,
        "movable": True,
        "handover": False,
        "exact": False,
        "on_node_loss": "keep",
        "profile": "default",
        "priority": 0,
        "affinity": [],
        "spread": [],
        "selector": {},
        "exclude": [],
    }
    if request.get("replicas") == "all":
        defaults["per_node"] = 1
    else:
        defaults["min_replicas"] = request.get("replicas", 1)
    ways = {key: {key: value} for key, value in defaults.items() if key not in request}
    if "needs" in request:
        ways["a need of 0"] = {"needs": {"memory": 0} | request["needs"]}
    if request.get("spread"):
        entries = [each if "max" in each else {"max_skew": 1} | each for each in request["spread"]]
        ways["max_skew"] = {"spread": entries}
    if request.get("affinity"):
        ways["affinity defaults"] = {"affinity": list(map(_full_entry, request["affinity"]))}
    return {name: request | fields for name, fields in ways.items()}


def _full_entry(entry):
    defaults = {} if entry.get("required") else {"required": False, "weight": 1}
    if entry["kind"] != "node":
        defaults["topology"] = "node"
    return defaults | entry | {"match": [{"op": "In"} | each for each in entry["match"]]}


class Defaults(Run):
    """An update that only spells out a default is no change."""

    kinds = ("defaults",)

    def play(self, event):
        self.send(event)
        names = list(self.oracle.layout)
        if names and event["type"] in ("clock", "node.drain", "rule.put", "pool.put"):
            self._respell(self.oracle.layout[names[len(self.events) % len(names)]].spec.request)

    def _respell(self, request):
        request = {key: value for key, value in request.items() if key != "wait_s"}
        # The same words may do something too: retry a failure, or restore a pin. Let them first.
        self.probe(request)
        settled = self._resend(request)
        if settled is None or settled != self._resend(request):
            return
        for name, same in spelled_out(request).items():
            if (found := self._resend(same)) != settled:
                self.complain("defaults", f"spelling out {name} turned {settled} into {found}")
                break
        self.probe(request)

    def _resend(self, request):
        answer = self.probe(request)
        if answer.get("outcome") != "placed":
            return None
        return {key: answer[key] for key in ("generation", "moves", "removed")}


RUNS = {"safety": Run, "dry-runs": DryRuns, "explain": Explanations, "defaults": Defaults}
