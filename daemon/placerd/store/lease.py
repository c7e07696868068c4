"""Who leads a cell. The lease only saves work: safety rests on the head."""

import os
import secrets
import socket

from redis.asyncio import Redis

from placerd.store.keys import Keys
from placerd.store.scripts import script


class Lease:
    def __init__(self, redis: Redis, cell: str, duration_s: float) -> None:
        self.holder = f"{socket.gethostname()}/{os.getpid()}/{secrets.token_hex(4)}"
        self._key = Keys(cell).lease
        self._duration_ms = int(duration_s * 1000)
        self._script = script(redis, "lease")

    async def take(self) -> bool:
        """True unless someone else holds it."""
        return await self._call("take")

    async def renew(self) -> bool:
        """False once it has lapsed, even if nobody took it: Redis may have been emptied."""
        return await self._call("renew")

    async def release(self) -> None:
        await self._call("release")

    async def _call(self, action: str) -> bool:
        return bool(await self._script([self._key], [action, self.holder, self._duration_ms]))
