"""Stories of a full fleet: jobs, gangs, quotas, evictions and reservations, amid all the rest."""

from tests.support.oracle.bookings import ends_in
from tests.support.stories.changes import ChangeStory, GuardedRequests
from tests.support.stories.run import Run
from tests.support.stories.story import Story

TEAMS = ("x", "y", "z")
SELECTORS = {team: {"team": team} for team in TEAMS} | {"all": {}, "acme": {"tenant": "acme"}}
MILD = {"selection": 0.4, "near": 0.15, "away": 0.6, "spread": 0.15, "exact": 0.3, "all": 0.3}
MILD |= {"fixed": 0.6, "budget": 0.4, "rollout": 0.3, "handover": 0.4}
BARE = MILD | {"near": 0, "spread": 0, "exact": 0, "all": 0, "rollout": 0}


class SharedRequests(GuardedRequests):
    def __init__(self, random, nodes, theme):
        features = ("job", "gang", "roles", "within", "preempt", "reserve")
        style = {feature: random.choice([0, 1, 1, 2]) for feature in features}
        super().__init__(random, nodes, style | theme)

    def new(self, name, placed_apps):
        request = super().new(name, placed_apps)
        if self._has("team", 0.85):
            request["labels"]["team"] = self._pick(TEAMS)
        request["priority"] = self._pick([0, 0, 0, 1, 1, 2, 3] if self._has("rank", 0.8) else [0])
        chances = {
            "job": (0.35, {"run_s": self._pick([50, 200, 1000, 5000])}),
            "gang": (0.25, {"gang": True}),
            "within": (0.2, {"within": self._pick(["zone", "zone", "rack", "node"])}),
            "roles": (0.2, {"roles": self._roles()}),
            "preempt": (0.4, {"preempt": True}),
            "unpreemptible": (0.08, {"preemptible": False}),
            "queue": (0.55, {"wait_s": self._pick([300, 5000, 50_000])}),
            "reserve": (0.25, {"reserve": True, "wait_s": 50_000}),
        }
        for feature, (chance, fields) in chances.items():
            request |= fields if self._has(feature, chance) else {}
        return self._valid(request)

    def _needs(self):
        drawn = super()._needs()
        if "exact" not in drawn:
            drawn["needs"]["cpu"] = self._pick([1, 1, 2, 2, 3, 4, 6])
        return drawn

    def _count(self):
        return {"replicas": 1} if self._has("single", 0.2) else super()._count()

    def _roles(self):
        return [
            {"name": name, "replicas": self._pick([1, 1, 2]), "needs": self._needs()["needs"]}
            | self._selection()
            for name in self._random.sample(["lead", "work", "log"], self._pick([2, 2, 3]))
        ]

    def _parts(self):
        shared = [["run_s"], ["gang"], ["within"], ["preempt", "preemptible", "priority"]]
        return [*super()._parts(), *shared, ["roles", "needs", "replicas"], ["wait_s", "reserve"]]

    def _valid(self, request):
        if "roles" in request:
            drop = ["replicas", "min_replicas", "needs", "exact", "per_node"]
        else:
            drop = ["gang", "within"] if request.get("replicas") == "all" else ["per_node"]
        drop += ["min_replicas"] * ("gang" in request) + ["exact"] * ("needs" not in request)
        return super()._valid({key: value for key, value in request.items() if key not in drop})


class SharingStory(ChangeStory):
    length = 90
    requests = SharedRequests
    themes = (MILD, MILD, MILD, BARE, BARE, BARE | {"gang": 2.5, "within": 2}, {}, Story.themes[2])

    def __init__(self, random, run):
        super().__init__(random, run)
        del self._nodes[5:]
        self._workloads = [*self._workloads, *(f"job{n}" for n in range(self._pick([3, 6])))]

    def _makers(self):
        return {maker: weight / 2 for maker, weight in super()._makers().items()} | {
            self._place: 20,
            self._release: 7,
            self._complete: 6,
            self._quota: 4,
            self._wait: 5,
            self._add_node: 0.5,
        }

    def _begin(self):
        self.tell({"type": "policy.set", "policy": {"heartbeat_timeout_s": 0}})
        for _ in range(self._pick([0, 1, 3, 5])):
            self._quota()
        super()._begin()

    def _quota(self):
        name = self._pick([*SELECTORS, *TEAMS])
        if name in self._fleet.quotas and self._random.random() < 0.2:
            return self.tell({"type": "quota.delete", "name": name})
        quota = {"type": "quota.put", "name": name, "selector": SELECTORS[name]}
        settings = {
            "limit": (0.45, self._share(3 if name == "all" else 1.5)),
            "guarantee": (0.65, self._share(1)),
            "weight": (0.3, self._pick([0.5, 2, 4])),
            "max_priority": (0.08, self._pick([1, 2])),
        }
        drawn = {
            key: each for key, (odds, each) in settings.items() if self._random.random() < odds
        }
        return self.tell(quota | drawn)

    def _share(self, scale):
        cpu = {"cpu": int(scale * self._pick([0, 2, 4, 6, 8, 12]))}
        others = [{"replicas": int(scale * 3)}, {"memory": "8Gi"}, {"gpu": 1}]
        return self._pick([cpu, cpu, cpu, cpu | self._pick(others), self._pick(others)])

    def _complete(self):
        if ends := ends_in(self._oracle.layout):
            self._status(self._pick(ends), "completed")


class CrowdStory(SharingStory):
    """One-replica requests on a few full nodes, so that a search can check most answers."""

    length = 70
    themes = (
        BARE | {"single": 4, "roles": 0, "within": 0, "preempt": 1.7, "away": 1, "queue": 0.3},
    )

    def __init__(self, random, run):
        super().__init__(random, run)
        del self._nodes[3:]
        self._workloads = [f"job{number}" for number in range(16)]

    def _makers(self):
        return {
            self._place: 30,
            self._release: 6,
            self._update: 5,
            self._agents_report: 6,
            self._quota: 3,
            self._budget: 1,
            self._change_node: 1,
            self._move: 1,
            self._wait: 3,
        }

    def _give_room(self):
        pass


def sharing_story(random):
    """The events alone, for properties that run an engine of their own."""
    run = Run()
    SharingStory(random, run).live()
    return run.events
