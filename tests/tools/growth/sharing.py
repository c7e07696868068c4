"""The scenarios of a shared fleet: jobs, gangs, preemption, reservations and quotas."""

from tests.tools.growth.scenarios import (
    event,
    nodes,
    place,
    releases,
    running,
    scenario,
    singles,
)

URGENT = {"priority": 9, "preempt": True}
WAITS = {"wait_s": 9999}


def quota(team, **fields):
    return event("quota.put", name=team, selector={"team": team}, **fields)


def full(size, fields=lambda number: {}):
    """Nodes of four cores, with a workload on each core."""
    return nodes(size, cpu=4) + [place(f"run{n}", **fields(n)) for n in range(4 * size)]


def of_teams(teams):
    return lambda number: {"labels": {"team": f"t{number % teams}", "org": "o"}}


@scenario(1000)
def completions(size):
    """Of the replicas of one job."""
    before, reports = running(size)
    return before, [each | {"state": "completed"} for each in reports]


@scenario(500)
def jobs_expire(size):
    return nodes(100) + singles(size, run_s=10), [{"type": "clock", "time": 20}]


@scenario(200)
def gang_with_roles(size):
    roles = [{"name": "leader"}, {"name": "worker", "replicas": size, "needs": {"cpu": 8}}]
    gang = event("workload.place", workload="w", gang=True, within="zone", roles=roles)
    return nodes(3 * size), [gang]


@scenario(50)
def gang_preempts(size):
    gang = place("w", replicas=size, needs={"cpu": 2}, gang=True, within="zone", **URGENT)
    return full(3 * size), [gang]


@scenario(200)
def gang_is_evicted(size):
    before = [*nodes(size, cpu=1), place("w", replicas=size, gang=True)]
    return before, [place("urgent", **URGENT)]


@scenario(200, is_flat=True)
def releases_beside_an_evicted_gang(size):
    before = [*nodes(size, cpu=1), place("w", replicas=size, gang=True)]
    small = singles(min(size, 100), **URGENT)
    return before + small, releases(len(small) - 1)


@scenario(300, is_flat=True)
def preempting_all_different(size):
    def urgent(number):
        return place(f"u{number}", needs={"cpu": f"{1001 + 7 * number}m"}, **URGENT)

    before = full(size, lambda number: {"priority": number % 3})
    return [*before, urgent(0)], [*map(urgent, range(1, 1 + min(size, 300)))]


@scenario(300, is_flat=True)
def reclaiming(size):
    guarantees = [quota(team, guarantee={"cpu": size}) for team in ("t0", "t1", "own")]
    own = [place(f"own{n}", labels={"team": "own"}) for n in range(min(size, 300))]
    return guarantees + full(size, of_teams(2)) + own[:1], own[1:]


@scenario(200)
def preempting_under_a_limit(size):
    before = [quota("t0", limit={"cpu": 4 * size}), *full(size, of_teams(1))]
    return before, [place(f"u{n}", labels={"team": "t0"}, **URGENT) for n in range(50)]


@scenario(100)
def large_reservation(size):
    before = full(size, lambda number: {"run_s": 100 + number})
    return before, [place("w", replicas=size // 2, needs={"cpu": 4}, reserve=True, **WAITS)]


@scenario(200, is_flat=True)
def releases_beside_a_large_reservation(size):
    large = place("w", replicas=size // 2, needs={"cpu": 4}, reserve=True, **WAITS)
    waiting = [place(f"job{n}", run_s=5000 + n, **WAITS) for n in range(size)]
    return [*full(size, lambda number: {"run_s": 1000}), large, *waiting], releases(100)


def _reserving(size):
    fields = {"needs": {"cpu": 4}, "reserve": True} | WAITS
    return [place(f"w{n}", labels={"job": f"j{n}"}, **fields) for n in range(size)]


@scenario(30)
def reservations(size):
    return full(400), _reserving(size)


@scenario(30, is_flat=True)
def releases_beside_reservations(size):
    waiting = [place(f"job{n}", **WAITS) for n in range(100)]
    return full(400) + _reserving(size) + waiting, releases(100)


def _family(size):
    parent = event("quota.put", name="o", selector={"org": "o"}, limit={"cpu": 2 * size})
    return [parent, *(quota(f"t{n}", limit={"cpu": 9}, guarantee={"cpu": 2}) for n in range(size))]


@scenario(100)
def quotas_put_and_deleted(size):
    held = [place(f"run{n}", **of_teams(size)(n)) for n in range(2 * size)]
    put = _family(size)
    return nodes(100) + held, put + [event("quota.delete", name=each["name"]) for each in put]


@scenario(100)
def releases_under_one_parent(size):
    """The parent is at its limit, and each of its children has a request that waits."""
    held = [place(f"run{n}", **of_teams(size)(n)) for n in range(2 * size)]
    waiting = [place(f"job{n}", **of_teams(size)(n), **WAITS) for n in range(size)]
    return nodes(100) + _family(size) + held + waiting, releases(50)


@scenario(200)
def releases_beside_waiters_all_different(size):
    waiting = [
        place(f"job{n}", needs={"cpu": 1, "memory": f"{1 + n}Mi"}, **of_teams(20)(n), **WAITS)
        for n in range(size)
    ]
    return [quota(f"t{n}") for n in range(20)] + full(100, of_teams(20)) + waiting, releases(50)


@scenario(200, is_flat=True)
def releases_beside_waiting_preemptors(size):
    """What is there outranks them, but for one workload that is too small to help."""
    before = full(100, lambda number: {"priority": 9 * (number < 399)})
    waiting = [
        place(f"job{n}", needs={"cpu": 3}, labels={"job": f"j{n}"}, **URGENT, **WAITS)
        for n in range(size)
    ]
    return before + waiting, releases(50)


@scenario(500)
def query_usage(size):
    teams = [quota(f"t{n}", limit={"cpu": 99}) for n in range(size // 10)]
    return teams + full(size, of_teams(size // 10)), [event("query.usage", by="team")]
