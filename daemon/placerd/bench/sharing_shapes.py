"""The requests of a shared fleet: what fills it, what preempts, what waits, and their quotas."""

from zlib import crc32

from placerd.bench import shapes
from placerd.bench.shapes import SIZES, Job
from placerd.model.values import Json

TENANTS = 100
RESIDENT_CORES = 8
RESIDENT_PRIORITIES = 1, 2, 3
URGENT_PRIORITY = 100
_MEMORY_FOR_A_MILLICORE = 4 << 20


def _job(number: int, millicores: int) -> Job:
    return Job(number, millicores, millicores * _MEMORY_FOR_A_MILLICORE, f"g{number}")


def _drawn(number: int, choices: int) -> int:
    """With no pattern that the sizes or the nodes share."""
    return crc32(b"%d" % number) % choices


def residents_on(node: int) -> int:
    return shapes.cores_of(node) // RESIDENT_CORES


def resident(number: int) -> Job:
    """These take every core of a node."""
    priority = RESIDENT_PRIORITIES[_drawn(number, len(RESIDENT_PRIORITIES))]
    return _job(number, 1000 * RESIDENT_CORES)._replace(priority=priority)


def urgent(number: int) -> Job:
    """Ten sizes need one resident's room and ten need two. None fits in what the others leave."""
    smaller, extra = divmod(number % SIZES, 2)
    job = _job(number, 1000 * RESIDENT_CORES * (1 + extra) - 50 * smaller)
    return job._replace(priority=URGENT_PRIORITY, preempts=True)


def of_a_tenant(number: int) -> Job:
    return shapes.plain(number)._replace(team=f"t{_drawn(number, TENANTS)}")


def tenant_resident(number: int, tenants: int) -> Job:
    return _job(number, 1000 * RESIDENT_CORES)._replace(team=f"t{number % tenants}")


def waiter(number: int, team: str | None) -> Job:
    """Twenty sizes, each over half of a resident's, so that a release lets one in."""
    job = _job(number, 1000 * RESIDENT_CORES - 200 * _drawn(number, SIZES))
    return job._replace(team=team, waits=True)


def quota(tenant: int, **fields: object) -> Json:
    name = f"t{tenant}"
    return {"type": "quota.put", "name": name, "selector": {"team": name}, **fields}
