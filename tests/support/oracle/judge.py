"""Follows a cell's history, and hands each change to the checks."""

from math import inf

from tests.support.oracle import splits, ties
from tests.support.oracle.bookings import ends_in, read_placements
from tests.support.oracle.fleet import Fleet
from tests.support.oracle.health import Health
from tests.support.oracle.plan import ASKED, Complaint, Plan
from tests.support.oracle.progress import Progress
from tests.support.oracle.safety import complaints_about
from tests.support.oracle.spec import Spec
from tests.support.oracle.values import seconds


class Oracle:
    """Give it a replay through `take`.

    A live cell's heartbeats cannot be put in order with its outputs. For one, pass `nodes`, the
    heartbeats of a fleet that never changes, and `asked`, the requests and commands by id. Then
    `read` each output and `finish`. That judges safety alone, and takes every node to be online.
    """

    def __init__(self, nodes=None, asked=None):
        self.fleet = Fleet(sees_heartbeats=nodes is None)
        self.layout = {}
        self.health = Health()
        self.firing = set()
        self._asked = {} if asked is None else asked
        self._run = []  # (decision, layout before it), for those that may still be one plan
        self._splits = []
        self._braked_s = -inf
        for heartbeat in nodes or ():
            self.fleet.hear(heartbeat)

    def take(self, event, outputs):
        """The complaints about one event of a replay, given all that it published."""
        if any(output["type"] == "dead_letter" for output in outputs):
            return []
        if "id" in event:
            self._asked.setdefault(event["id"], event)
        time_s = max(self.fleet.now_s, seconds(event.get("time") or 0))
        published = [output for output in outputs if "seq" in output]
        timed = [output for output in published if seconds(output["time"]) < time_s]
        complaints = self._read_all(timed)
        self._set_clock(time_s)
        if event["type"] == "node.heartbeat":
            self.fleet.hear(event)
        elif event["type"] == "replica.status":
            self.health.hear(self.layout, event)
        complaints += self._read_all(published[len(timed) :])
        self._watch_brake()
        return complaints + list(self._unreported_splits())

    def _read_all(self, outputs):
        return [each for output in outputs for each in self.read(output)] + self.finish()

    def read(self, output):
        """The complaints that this output settles, which may be about earlier ones."""
        if output["type"] == "risk":
            self.firing.discard(output["key"])
            if output["state"] == "firing":
                self.firing.add(output["key"])
        if output.get("duplicate") or output.get("dry_run") or output["type"] == "preview":
            return []
        if output.get("outcome") not in ("applied", "placed", "released"):
            return []
        complaints = [] if self._continues_run(output) else self.finish()
        self._set_clock(seconds(output.get("time", 0)))
        if output["type"] == "ack":
            self._obey(self._asked[output["request"]])
        else:
            complaints += self._book(output)
        self._watch_brake()
        return complaints

    def _obey(self, command):
        self.fleet.obey(command)
        if command["type"].startswith("rule."):
            self._splits = []

    def _book(self, decision):
        name = decision["workload"]
        is_request = decision["cause"] in ASKED
        before = self.layout
        if not is_request and name not in before:
            return [Complaint("unasked", f"{name} has replicas that nobody asked for")]
        self.layout = dict(before)
        if decision["outcome"] == "released":
            self.layout.pop(name, None)
        else:
            spec = Spec(self._asked[decision["request"]]) if is_request else before[name].spec
            self.layout[name] = read_placements(before, spec, decision["placements"], is_request)
        self._run.append((decision, before))
        if not self.fleet.sees_heartbeats:
            return []
        step = Plan(self.fleet, before, self.layout, {name: {decision["cause"]}})
        self._splits += splits.made_by(step)
        self._splits = [
            split
            for split in self._splits
            if split.is_open(self.fleet, self.layout)
            and not (is_request and name in split.workloads)
        ]
        return self.health.follow(step, decision["placements"])

    def _continues_run(self, output):
        """A plan is published as one decision for each of the workloads that it ties."""
        if not self._run or output["type"] != "decision" or output["workload"] not in self.layout:
            return False
        last, _ = self._run[-1]
        if {last["cause"], output["cause"]} & {*ASKED, "fleet"}:
            return False
        specs = [workload.spec for workload in self.layout.values()]
        tied = ties.tied_to(self.fleet, self.layout[last["workload"]].spec, specs)
        return output["workload"] in tied and output.get("time") == last.get("time")

    def finish(self):
        """Judge the decisions that are in hand.

        Outputs do not say where a plan ends, so they pass if some way to cut them into plans does.
        """
        decisions = [decision for decision, _ in self._run]
        layouts = [*(layout for _, layout in self._run), self.layout]
        self._run = []
        cuts = [0]  # the points up to which all is well
        complaints = []
        for end in range(1, len(layouts)):
            found = [self._judge(layouts[cut], layouts[end], decisions[cut:end]) for cut in cuts]
            complaints = min(reversed(found), key=len)
            if not complaints:
                cuts.append(end)
        return complaints

    def _judge(self, before, after, decisions):
        causes = {}
        for decision in decisions:
            causes.setdefault(decision["workload"], set()).add(decision["cause"])
        source = ", ".join(f"seq {each['seq']} ({each['cause']})" for each in decisions)
        found = complaints_about(Plan(self.fleet, before, after, causes))
        return [Complaint(kind, f"{source}: {detail}") for kind, detail in dict.fromkeys(found)]

    def _unreported_splits(self):
        for split in self._splits:
            is_reported = any(f"rule_violated/{name}" in self.firing for name in split.workloads)
            if not is_reported and split.is_open(self.fleet, self.layout):
                said = (
                    f"a failed handover parted {split.workloads}, but rule_violated is not firing"
                )
                yield Complaint("unreported", said)

    def _set_clock(self, time_s):
        was_braked = self._watch_brake()
        self.fleet.now_s = max(self.fleet.now_s, time_s)
        if was_braked:
            self._braked_s = self.fleet.now_s

    def _watch_brake(self):
        fleet = self.fleet
        if not fleet.sees_heartbeats or sum(map(fleet.is_offline, fleet.nodes)) < 3:
            return False
        used = {end.node for end in ends_in(self.layout)}
        counted = [name for name, node in fleet.nodes.items() if name in used or not node.cordoned]
        offline = sum(map(fleet.is_offline, counted))
        is_braked = offline >= 3 and offline * 100 > 55 * len(counted)
        if is_braked:
            self._braked_s = fleet.now_s
        return is_braked

    def handovers(self):
        """The new end of each handover in flight."""
        return [w.replicas[number] for w in self.layout.values() for number in w.old_ends]

    def left_undone(self, most_movers=inf):
        """The drains, replacements and gatherings that could go on, but do not.

        Nothing is owed while moves are paused, or while a handover may be what they wait for.
        """
        fleet = self.fleet
        if fleet.policy["pause_moves"] or self.handovers():
            return []
        lost = set()
        if fleet.now_s - self._braked_s > fleet.policy["replace_after_s"]:
            lost = set(filter(fleet.is_overdue, fleet.nodes))
        progress = Progress(fleet, self.layout, self.health, lost)
        parted = [
            split
            for split in self._splits
            if split.is_open(fleet, self.layout) and len(split.replicas) <= most_movers
        ]
        return [
            *progress.moves(most_movers),
            *progress.gatherings(parted),
            *progress.emptied_nodes(self.firing),
        ]
