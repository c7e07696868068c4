"""Follows a cell's history, and hands each change to the checks."""

from math import inf

from tests.support.oracle import budgets, evictions, quotas, revisions, splits, ties
from tests.support.oracle.bookings import ends_in, find, find_on, read_placements, with_end
from tests.support.oracle.fleet import Fleet
from tests.support.oracle.health import Health
from tests.support.oracle.jobs import ENDINGS, Jobs
from tests.support.oracle.plan import ASKED, Complaint, Plan
from tests.support.oracle.progress import Progress
from tests.support.oracle.queue import Queue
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
        self.jobs = Jobs(self.fleet)
        self.queue = Queue(self.fleet, self.jobs, self.health)
        self.firing = set()
        self._has_new_input = False  # since the last decision
        self._preempted = []  # decisions, until that of the workload for which they made way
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
        self._has_new_input = True
        self.jobs.reported.clear()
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
            complaints += self.queue.read_listing(self.layout, outputs[-1].get("waiting", ()))
        return complaints + list(self._unreported_splits())

    def hear(self, status):
        end = find_on(self.layout, (status["workload"], status["replica"]), status["node"])
        if end is None or end.is_stopped:
            return
        if status.get("generation", inf) < end.since:
            return
        if status["state"] == "completed":
            self.jobs.reported.add(end.replica)
            return
        self.health.hear(self.layout, status)
        if status["state"] == "failed":
            self.rollouts.hear_failure(end, self.revisions.present[end.spec.name])
        state = "started" if status["state"] == "started" else "unhealthy"
        if end.state == "failed" and state != "started":
            return
        self.layout = with_end(self.layout, end._replace(state=state))

    def _read_all(self, outputs):
        complaints = [each for output in outputs for each in self.read(output)] + self.finish()
        for decision in self._preempted:
            said = f"{decision['workload']} was evicted, and nothing was placed"
            complaints.append(Complaint("needless_victim", said))
        self._preempted = []
        return complaints

    def read(self, output):
        """The complaints that this output settles, which may be about earlier ones."""
        if output["type"] == "risk":
            self.firing.discard(output["key"])
            if output["state"] == "firing":
                self.firing.add(output["key"])
        if output.get("duplicate") or output.get("dry_run") or output["type"] == "preview":
            return []
        if output.get("outcome") not in ("applied", "placed", "released"):
            return self._follow_unplaced(output) if output["type"] == "decision" else []
        if output.get("cause") == "preempted":
            self._preempted.append(output)
            return []
        complaints = [] if self._continues_run(output) and not self._preempted else self.finish()
        if not self.fleet.sees_heartbeats:
            keys = (key.partition("/") for key in self.firing)
            self.fleet.reported_offline = {node for kind, _, node in keys if kind == "node_offline"}
        self._set_clock(seconds(output.get("time", 0)))
        self._busy_s = self.fleet.now_s
        if output["type"] == "ack":
            self._obey(self._asked[output["request"]])
        else:
            complaints += self._follow(output)
        self._watch_brake()
        return complaints

    def _follow_unplaced(self, decision):
        if not self.fleet.sees_heartbeats or decision["outcome"] == "invalid":
            return []
        name, request = decision["workload"], self._asked[decision["request"]]
        if decision["cause"] == "wait":
            self.queue.end(name)
        if decision["cause"] == "wait" or request["type"] != "workload.place":
            return []
        spec = Spec(request)
        is_new = name not in self.layout
        complaints = list(self.queue.check_answer(self.layout, spec, None)) if is_new else []
        if decision["outcome"] == "waiting":
            self.queue.begin(spec, decision["seq"])
        return complaints

    def _follow(self, decision):
        """Victims leave, then the decision is booked, and then victims that move arrive."""
        is_release = decision["outcome"] == "released" and decision["workload"] in self.layout
        is_change = is_release or decision.get("generation", inf) >= decision["seq"]
        if self._has_new_input and is_change:
            self._has_new_input = False
            self.queue.spared.clear()
        name, before = decision["workload"], self.layout
        preempted, self._preempted = self._preempted, []
        victims = list(evictions.victims_in(before, preempted))
        self.layout = emptied = evictions.without(before, victims)
        found = list(self._check_turn(before, decision, victims))
        self.health.note_departures(victims)
        wait = self.queue.end(name) if decision["cause"] == "wait" else None
        complaints = self._book(decision)
        if name not in self.layout:
            return complaints
        step = Plan(self.fleet, emptied, self.layout, {name: {self._run[-1][0]["cause"]}})
        seq = -inf if decision["cause"] in ("drain", "node_loss") else wait.seq if wait else inf
        self.queue.note_arrivals(before, step, seq)
        for each in sorted(preempted, key=self._rank_of):
            complaints += self.finish() + self._rehouse(each, victims)
        spec = self.layout[name].spec
        if self.fleet.quotas and not step.pinned and (step.arrived or step.kept):
            found += quotas.limits(self.fleet, before, self.layout, spec)
        if decision["request"]:
            found += quotas.priorities(self.fleet, spec)
        if victims or "victims" in decision:
            eviction = evictions.Eviction(before, victims, step, self.layout)
            found += self._check_eviction(eviction, decision)
        return complaints + [Complaint(k, f"seq {decision['seq']}: {said}") for k, said in found]

    def _rank_of(self, decision):
        return -self.layout[decision["workload"]].spec.priority, decision["workload"]

    def _check_turn(self, layout, decision, victims):
        name, cause = decision["workload"], decision["cause"]
        if not self.fleet.sees_heartbeats or decision["outcome"] != "placed":
            return
        if cause == "request" and name not in layout:
            yield from self.queue.check_answer(
                layout, Spec(self._asked[decision["request"]]), victims
            )
        wait = self.queue.waits.get(name) if cause == "wait" else None
        if wait or (cause == "fleet" and name in layout):
            spec = wait.spec if wait else layout[name].spec
            yield from () if spec.is_all else self.queue.check_turn(layout, spec, wait)

    def _rehouse(self, decision, victims):
        """Each move is judged from where the victim was."""
        name = decision["workload"]
        numbers = {each["replica"] for each in decision["placements"]}
        moved = [each for each in victims if each.spec.name == name and each.number in numbers]
        self.layout = evictions.with_all(self.layout, moved)
        return self._book(decision) + self.finish()

    def _check_eviction(self, eviction, decision):
        yield from evictions.listing(eviction, decision)
        yield from evictions.protections(self.fleet, eviction)
        # An update must fit as it will be once rolled out, which no output shows yet.
        if not (decision["request"] and decision.get("rollout")):
            yield from evictions.needless(self.fleet, eviction)
        if not eviction.step.is_request or decision["cause"] == "wait":
            yield from evictions.followers(self.fleet, eviction)
        for victim in eviction.victims if self.fleet.sees_heartbeats else ():
            if victim.replica in self.queue.spared:
                yield Complaint("evicted_twice", f"{victim} was evicted again, with no new input")
            self.queue.spared.add(victim.replica)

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
            workload = read_placements(before, spec, decision, decision["cause"] in ASKED)
            self.layout[name] = self._with_tenure(workload, decision, change)
        self._run.append((decision, before))
        step = Plan(self.fleet, before, self.layout, {name: {decision["cause"]}})
        found = list(self._check_change(step, decision, change)) if name in self.layout else []
        if self.fleet.sees_heartbeats:
            found += self.jobs.follow(step, decision["cause"])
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

    def _with_tenure(self, workload, decision, change):
        spec, completed = workload.spec, workload.completed
        if decision["cause"] == "completed":
            completed |= {each["replica"] for each in decision["removed"]}
        if decision.get("revision", 1) != self.revisions.present.get(spec.name):
            completed = frozenset()
        if change:
            completed = frozenset(each for each in completed if spec.is_all or each < spec.count)
            workload = workload._replace(was_evicted=False, asked_s=self.fleet.now_s)
        was_evicted = workload.was_evicted or decision["cause"] == "preempted"
        return workload._replace(completed=completed, was_evicted=was_evicted)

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
        if decision["cause"] != "preempted":  # the whole eviction is judged at once
            yield from budgets.disruptions(step)
        yield from self.revisions.follow(decision, spec, change)
        yield from revisions.keeping(step, self.revisions.present[spec.name], "rollout" in decision)
        yield from self.rollouts.follow(step, decision, change)

    def _continues_run(self, output):
        """A plan is published as one decision for each of the workloads that it ties."""
        if not self._run or output["type"] != "decision" or output["workload"] not in self.layout:
            return False
        last, _ = self._run[-1]
        if {last["cause"], output["cause"]} & {*ASKED, *ENDINGS, "fleet"}:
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
        self._has_new_input |= time_s > self.fleet.now_s  # for a timer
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

    def left_asleep(self):
        """What should have ended, and what waits or is short though it could be placed."""
        return [*self.jobs.overdue(self.layout), *self.queue.asleep(self.layout)]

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
            *progress.gangs(),
            *progress.gatherings(parted),
            *progress.reboots(),
            *progress.emptied_nodes(self.firing, fleet.now_s - self._busy_s > QUIET_S),
            *(each for name in rolling for each in progress.rollout(name, present[name])),
        ]


def _is_applied(output):
    return output.get("outcome") == "applied" and not output.get("dry_run")
