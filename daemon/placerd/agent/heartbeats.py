"""The agent's loop."""

import asyncio
import logging
import time
from pathlib import Path
from typing import NoReturn

from placerd.agent.machine import measure
from placerd.client import Client, Timeout

LEAST_TIMEOUT_S = 2

log = logging.getLogger("placerd.agent")


async def keep_reporting(
    client: Client, node: str, labels: dict[str, str], disk: Path, interval_s: float
) -> NoReturn:
    """A heartbeat that Kafka does not take is dropped for a fresh one. Only changes are logged."""
    was_heard = None
    knew_why = False
    while True:
        due = time.monotonic() + interval_s
        try:
            timeout_s = max(interval_s, LEAST_TIMEOUT_S)
            await client.heartbeat(node, labels=labels, timeout_s=timeout_s, **measure(disk))
        except Timeout as error:
            # A slow refusal, as of a wrong password, can come after the first timeout.
            if was_heard is not False or (error.__cause__ and not knew_why):
                knew_why = error.__cause__ is not None
                log.warning("cannot report, and will keep trying: %s", error)
            was_heard = False
        else:
            if not was_heard:
                log.info("reporting as %r every %g s", node, interval_s)
            was_heard = True
        await asyncio.sleep(due - time.monotonic())
