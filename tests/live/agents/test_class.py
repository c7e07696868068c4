"""`placerd.client.Agent`, as the manual shows it, over machines that are entries in a dict."""

import asyncio
import re
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

from placerd.client import Client
from tests import CHECKOUT
from tests.live.agents.nodes import NODE_TOKEN
from tests.support import wait_until


class Cloud:
    """Its first deletion fails."""

    def __init__(self):
        self.machines, self.created, self.deletions = {}, [], 0

    async def list(self):
        return list(self.machines.values())

    async def create(self, name, image, tags):
        self.machines[name] = SimpleNamespace(tags=tags)
        self.created.append(image)

    async def is_up(self, name):
        return name in self.machines

    async def delete(self, name, force_after_s):
        self.deletions += 1
        if self.deletions == 1:
            raise OSError("the API is busy")
        self.machines.pop(name, None)


@asynccontextmanager
async def the_manuals_agent(nodes, cloud):
    manual = (CHECKOUT / "docs/agents.md").read_text()
    exec(re.search(r"```python\n(.*?)```", manual, re.S)[1], names := {"cloud": cloud})
    where = {"cell": nodes.cell.name, "http": nodes.daemon.address, "token": NODE_TOKEN}
    task = asyncio.create_task(names["serve"](Client(nodes.cell.servers.kafka, **where)))
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def test_machines_are_made_replaced_found_again_and_never_left_unfenced(nodes):
    cloud, do = Cloud(), asyncio.to_thread
    async with the_manuals_agent(nodes, cloud):
        await do(wait_until, nodes.online, "the node")
        await do(nodes.place, "vm", data={"image": "one"})
        await do(nodes.wait_for, "vm", state="started")
        await do(nodes.place, "vm", data={"image": "two"})
        await do(nodes.wait_for, "vm", state="started", revision=2)
        await do(nodes.place, "db", data={"image": "db"}, on_node_loss="replace")
        await do(nodes.wait_for, "db", state="started")
    assert list(cloud.machines) == ["vm/0"]
    async with the_manuals_agent(nodes, cloud):
        await do(wait_until, lambda: "db/0" in cloud.machines, "the fenced one to be back")
    assert cloud.created == ["one", "two", "db", "db"]
