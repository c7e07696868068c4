"""Makes sure that the process may open a socket for each connection that it allows."""

import resource
from contextlib import suppress

import structlog

from placerd.service.settings import Settings

_OWN = 256  # for Kafka, Redis, files, and connections that are being turned away

log = structlog.get_logger()


def allow_open_files(wanted: int) -> int:
    """Raise the soft limit as far towards `wanted` as the hard one allows. How many may be open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return wanted
    most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if most > soft:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def room_for_agents(settings: Settings) -> int:
    others = settings.http_connections + _OWN
    room = max(1, allow_open_files(others + settings.agent_connections) - others)
    if room < settings.agent_connections:
        log.warning("the limit on open files allows fewer than agent_connections", allowed=room)
    return min(room, settings.agent_connections)
