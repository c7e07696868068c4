"""Follows a cell's history, and hands each change to the checks."""

from math import inf

from tests.support.oracle import budgets, revisions, splits, ties
from tests.support.oracle.bookings import ends_in, find, find_on, read_placements, with_end
from tests.support.oracle.fleet import Fleet
from tests.support.oracle.health import Health
from tests.support.oracle.plan import ASKED, Complaint, Plan
from tests.support.oracle.progress import Progress
from tests.support.oracle.rollouts import Rollouts
from tests.support.oracle.safety import complaints_about
from tests.support.oracle.spec import Spec
from tests.support.oracle.values import seconds

QUIET_S = 600
UPDATING = ("workload.revert", "workload.restart")


class Oracle:
    """Give it a replay through `take`.

    A live cell's heartbeats cannot be put in order with its outputs. For one, pass `nodes`, the
    heartbeats of a fleet that never changes, and `asked`, the requests and commands by id. Then
    `read` each output and `finish`. That judges safety alone, and takes every node to be online.
    Its agents' reports go to `hear`, each at the earliest point at which it can have counted.
    """

    def __init__(self, nodes=None, asked=None):
        self.fleet = Fleet(sees_heartbeats=nodes is None)
        self.layout = {}
        self.health = Health()
        self.rollouts = Rollouts(self.fleet)
        self.revisions = revisions.Revisions()
        self.firing = set()
        self._followed = set()  # the reverts and restarts that have had their first decision
        self._busy_s = 0  # when a command or a decision last came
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
            self.hear(event)
        elif event["type"] == "workload.promote" and any(map(_is_applied, outputs)):
            self.rollouts.promote(event["workload"])
        complaints += self._read_all(published[len(timed) :])
        self._watch_brake()
        if event["type"] == "query.workloads":
            for entry in outputs[-1]["workloads"]:
                complaints += self.rollouts.check_listing(self.layout, entry)
        return complaints + list(self._unreported_splits())

    def hear(self, status):
        end = find_on(self.layout, (status["workload"], status["replica"]), status["node"])
        if end is None or end.is_stopped:
            return
        if status.get("generation", inf) < end.since:
            return
        self.health.hear(self.layout, status)
        if status["state"] == "failed":
            self.rollouts.hear_failure(end, self.revisions.present[end.spec.name])
        state = "started" if status["state"] == "started" else "unhealthy"
        if end.state == "failed" and state != "started":
            return
        self.layout = with_end(self.layout, end._replace(state=state))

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
        self._busy_s = self.fleet.now_s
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
        before = self.layout
        if decision["cause"] not in ("request", "wait") and name not in before:
            return [Complaint("unasked", f"{name} has replicas that nobody asked for")]
        change = self._change_in(decision)
        if change:
            decision = decision | {"cause": "rollout" if decision.get("rollout") else "request"}
        self.layout = dict(before)
        if decision["outcome"] == "released":
            self.layout.pop(name, None)
            self.revisions.forget(name)
            self.rollouts.courses.pop(name, None)
        else:
            spec = self._spec_after(decision, change)
            self.layout[name] = read_placements(before, spec, decision, decision["cause"] in ASKED)
        self._run.append((decision, before))
        step = Plan(self.fleet, before, self.layout, {name: {decision["cause"]}})
        found = list(self._check_change(step, decision, change)) if name in self.layout else []
        complaints = [Complaint(kind, f"seq {decision['seq']}: {said}") for kind, said in found]
        if not self.fleet.sees_heartbeats:
            return complaints
        self._splits += splits.made_by(step)
        self._splits = [
            split
            for split in self._splits
            if split.is_open(self.fleet, self.layout)
            and not (step.is_request and name in split.workloads)
        ]
        return complaints + self.health.follow(step, decision["placements"], bool(change))

    def _change_in(self, decision):
        """The type of the event whose spec this decision is the first to show, or None."""
        asked = self._asked.get(decision["request"] or decision.get("caused_by"), {})
        if decision["cause"] in ("request", "wait") and asked["type"] not in UPDATING:
            return asked["type"]
        is_own = asked.get("workload") == decision["workload"]
        if is_own and asked["type"] in UPDATING and asked["id"] not in self._followed:
            self._followed.add(asked["id"])
            return asked["type"]
        spec = self.layout[decision["workload"]].spec
        return (
            "workload.revert" if decision.get("reverted") and spec.setting("auto_revert") else None
        )

    def _spec_after(self, decision, change):
        if change == "workload.place":
            return Spec(self._asked[decision["request"]])
        spec = self.layout[decision["workload"]].spec
        if change == "workload.scale":
            return spec.scaled(self._asked[decision["request"]]["replicas"])
        return self.rollouts.reverted(spec) if change == "workload.revert" else spec

    def _check_change(self, step, decision, change):
        spec = self.layout[decision["workload"]].spec
        yield from budgets.disruptions(step)
        yield from self.revisions.follow(decision, spec, change)
        yield from revisions.keeping(step, self.revisions.present[spec.name], "rollout" in decision)
        yield from self.rollouts.follow(step, decision, change)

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
            # Replicas that wait their turn in a rollout raise no `rule_violated`.
            is_rolled = any(self._waits_its_turn(replica) for replica in split.replicas)
            if not (is_reported or is_rolled) and split.is_open(self.fleet, self.layout):
                said = (
                    f"a failed handover parted {split.workloads}, but rule_violated is not firing"
                )
                yield Complaint("unreported", said)

    def _waits_its_turn(self, replica):
        booking = find(self.layout, replica)
        return booking and booking.admitted is not booking.spec

    def _set_clock(self, time_s):
        was_braked = self._watch_brake()
        self.fleet.now_s = max(self.fleet.now_s, time_s)
        if was_braked:
            self._braked_s = self.fleet.now_s

    def _watch_brake(self):
        fleet = self.fleet
        if not fleet.sees_heartbeats or sum(map(fleet.is_down, fleet.nodes)) < 3:
            return False
        used = {end.node for end in ends_in(self.layout) if not end.is_stopped}
        counted = [name for name, node in fleet.nodes.items() if name in used or not node.cordoned]
        offline = sum(map(fleet.is_down, counted))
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
        if fleet.now_s > self._braked_s:
            lost |= {
                name
                for name in fleet.nodes
                if fleet.is_flapping(name) and not fleet.is_offline(name)
            }
        progress = Progress(fleet, self.layout, self.health, lost)
        parted = [
            split
            for split in self._splits
            if split.is_open(fleet, self.layout) and len(split.replicas) <= most_movers
        ]
        rolling = [name for name, each in self.rollouts.courses.items() if each.state == "rolling"]
        present = self.revisions.present
        return [
            *progress.moves(most_movers),
            *progress.gatherings(parted),
            *progress.reboots(),
            *progress.emptied_nodes(self.firing, fleet.now_s - self._busy_s > QUIET_S),
            *(each for name in rolling for each in progress.rollout(name, present[name])),
        ]


def _is_applied(output):
    return output.get("outcome") == "applied" and not output.get("dry_run")
