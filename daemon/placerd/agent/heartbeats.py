"""The loop of an agent that runs nothing."""

import asyncio
import time
from collections.abc import Callable
from typing import NoReturn

from placerd.client import Client
from placerd.client.agent.heartbeats import Heartbeats
from placerd.model.values import Json


async def keep_reporting(
    client: Client, node: str, describe: Callable[[], Json], interval_s: float
) -> NoReturn:
    heartbeats = Heartbeats(client, node, interval_s)
    while True:
        due = time.monotonic() + interval_s
        await heartbeats.send(describe())
        await asyncio.sleep(due - time.monotonic())
