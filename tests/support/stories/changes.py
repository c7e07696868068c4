"""Stories of safe change: budgets, rollouts and maintenance, among all else that can happen."""

from tests.support.oracle.bookings import ends_in, replicas_in
from tests.support.stories.requests import APPS, Requests
from tests.support.stories.run import Run
from tests.support.stories.story import MOST_HANDOVERS, Story

LIMITS = [0, 1, 1, 1, 2, "34%", "50%"]
STATES = ["started"] * 6 + ["unhealthy", "failed"]
PLAIN = {"selection": 0.7, "near": 0.2, "away": 0.2, "spread": 0.3, "exact": 0, "fixed": 1.5}


class GuardedRequests(Requests):
    def new(self, name, placed_apps):
        request = super().new(name, placed_apps)
        if self._has("budget", 0.55):
            request["max_unavailable"] = self._pick(LIMITS)
        if self._has("rollout", 0.5):
            request["rollout"] = self._rollout()
        if self._has("changes_only", 0.2):
            request["changes_only"] = True
        return self._valid(request)

    def _rollout(self):
        settings = {
            "max_surge": self._pick([1, 1, 2]),
            "canary": self._pick([1, 1, 2]),
            "deadline_s": self._pick([100, 5000]),
            "auto_revert": True,
        }
        return {key: value for key, value in settings.items() if self._has(key, 0.35)}

    def _parts(self):
        return [*super()._parts(), ["max_unavailable", "rollout"], ["needs"], ["needs"], ["data"]]

    def _valid(self, request):
        if request.get("replicas") == "all" and "rollout" in request:
            request["rollout"] = request["rollout"] | {"max_surge": 0}
        if request.get("replicas") == 0:
            request.pop("pin", None)
        return super()._valid(request)


class ChangeStory(Story):
    length = 75
    requests = GuardedRequests
    themes = (*Story.themes, PLAIN, PLAIN, PLAIN | {"handover": 0}, PLAIN | {"fixed": 5})

    def _makers(self):
        return super()._makers() | {
            self._update: 14,
            self._drain: 4,
            self._lose: 3,
            self._agents_report: 20,
            self._new_version: 6,
            self._budget: 3,
            self._scale: 3,
            self._move: 3,
            self._restart: 2,
            self._promote: 5,
            self._revert: 5,
            self._maintain: 6,
            self._flap: 1.5,
        }

    def _begin(self):
        super()._begin()
        if self._random.random() < 0.4:
            self._budget()
        if self._random.random() < 0.85:
            for booking in replicas_in(self._oracle.layout):
                self._status(booking, "started")

    def _workload(self):
        return self._pick(list(self._oracle.layout) or self._workloads)

    def _rolling(self):
        return [name for name, course in self._oracle.rollouts.courses.items() if course.state]

    def _unstarted(self):
        return [
            booking
            for booking in replicas_in(self._oracle.layout)
            if booking.state in ("starting", "unhealthy") and not booking.is_stopped
        ]

    def _agents_report(self):
        for _ in range(self._pick([1, 2, 4])):
            ends = self._unstarted() if self._random.random() < 0.9 else []
            if ends := ends or ends_in(self._oracle.layout):
                end = self._pick(ends)
                more = self._pick([{}, {}, {}, {"generation": self._pick(self._generations(end))}])
                self._status(end, self._pick(STATES), **more)

    def _generations(self, end):
        """The workload's last few, some of which may be from before the replica's start."""
        outputs = (output for step in self._run.steps for output in step.outputs)
        own = (each for each in outputs if each.get("workload") == end.spec.name)
        return [each["generation"] for each in own if each.get("generation")][-3:]

    def _new_version(self):
        if workload := self._oracle.layout.get(self._workload()):
            request = {key: each for key, each in workload.spec.request.items() if key != "id"}
            if "needs" in request:
                other = {"cpu": self._pick(["500m", 1, 2, 3])}
                request["needs"] = self._pick([request["needs"], other])
            self.tell(request | {"data": f"v{len(self._run.events)}"})

    def _budget(self):
        name = self._pick(["b1", "b2"])
        if name in self._fleet.budgets and self._random.random() < 0.3:
            return self.tell({"type": "budget.delete", "name": name})
        selector = self._pick([{"app": app} for app in APPS] + [{"tenant": "acme"}])
        budget = {"type": "budget.put", "name": name, "selector": selector}
        return self.tell(budget | {"max_unavailable": self._pick(LIMITS)})

    def _scale(self):
        name = self._workload()
        request = self._oracle.layout[name].spec.request if name in self._oracle.layout else {}
        count = self._random.randint("pin" in request, 5)  # pins may not outnumber the replicas
        if not request.keys() & {"per_node", "all_pools", "roles"}:  # which no count goes with
            self.tell({"type": "workload.scale", "workload": name, "replicas": count})

    def _move(self):
        if replicas := replicas_in(self._oracle.layout):
            name, number = self._pick(replicas).replica
            to = self._pick([{}, {"to": self._pick(self._nodes)}])
            self.tell({"type": "workload.move", "workload": name, "replica": number} | to)

    def _restart(self):
        self.tell({"type": "workload.restart", "workload": self._workload()})

    def _promote(self):
        if rolling := self._rolling():
            self.tell({"type": "workload.promote", "workload": self._pick(rolling)})

    def _revert(self):
        name = self._pick([*self._rolling() * 2, self._workload()])
        self.tell({"type": "workload.revert", "workload": name})

    def _maintain(self):
        node = {"node": self._busy_node()}
        rack = {"selector": {"rack": self._pick(self._zones) + self._pick("12")}}
        some = {"nodes": self._random.sample(self._nodes, 2)}
        kind, more = self._pick(
            [("drain", {}), ("drain", {"force": True}), ("cordon", {}), ("uncordon", {})]
            + [("drain", {"in_place": True})] * 3
        )
        self.tell({"type": f"node.{kind}"} | self._pick([node, node, rack, some]) | more)

    def _flap(self):
        beat = {"type": "node.heartbeat", "node": self._busy_node()}
        for _ in range(3):
            self.tell(beat | {"ready": False})
            self.tell(beat)

    def _give_room(self):
        """Then every agent reports `started`, and every pause and halt is promoted."""
        super()._give_room()
        for _ in range(3):  # a pause may follow a halt, and a wait may start a rollout
            self._start_all()
            for name in self._rolling():
                self.tell({"type": "workload.promote", "workload": name})
        self._start_all()

    def _start_all(self):
        for _ in range(MOST_HANDOVERS):
            super()._start_all()
            if self._run.has_crashed or not (unstarted := self._unstarted()):
                return
            self._status(unstarted[0], "started")
        self._run.complain("restless", f"{MOST_HANDOVERS} replicas started, and more are starting")


def change_story(random):
    """The events alone, for properties that run an engine of their own."""
    run = Run()
    ChangeStory(random, run).live()
    return run.events
