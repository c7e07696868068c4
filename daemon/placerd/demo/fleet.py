"""Six simulated machines in three zones."""

import asyncio
from typing import NamedTuple, NoReturn

from placerd.demo.link import Event, Link

REGION = "eu-west-1"
_HEARTBEAT_INTERVAL_S = 0.25


class Machine(NamedTuple):
    name: str
    zone: str
    disk: str
    cpu: int
    memory: str

    def heartbeat(self) -> Event:
        return {
            "type": "node.heartbeat",
            "node": self.name,
            "labels": {"region": REGION, "zone": self.zone, "disk": self.disk},
            "capacity": {"cpu": self.cpu, "memory": self.memory},
        }


MACHINES = (
    Machine("a-1", "a", "ssd", 16, "64Gi"),
    Machine("a-2", "a", "hdd", 8, "32Gi"),
    Machine("b-1", "b", "ssd", 16, "80Gi"),
    Machine("b-2", "b", "hdd", 32, "128Gi"),
    Machine("c-1", "c", "ssd", 16, "64Gi"),
    Machine("c-2", "c", "hdd", 8, "32Gi"),
)


class Fleet:
    """Sends the heartbeats of every machine outside `silent_zones`."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self.silent_zones: set[str] = set()

    async def report(self) -> None:
        heard = [machine for machine in MACHINES if machine.zone not in self.silent_zones]
        await asyncio.gather(*(self._link.client.send(each.heartbeat()) for each in heard))

    async def keep_reporting(self) -> NoReturn:
        while True:
            await asyncio.sleep(_HEARTBEAT_INTERVAL_S)
            await self.report()
