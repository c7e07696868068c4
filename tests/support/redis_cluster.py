"""A Redis Cluster of primaries on loopback."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import redis

from placerd.local import RedisServer
from placerd.local.server import HOST, free_port
from tests.support.waiting import wait_until

SLOTS = 16_384


class ClusterNode(RedisServer):
    @property
    def url(self) -> str:
        """Of the whole Cluster."""
        return f"redis+cluster://{HOST}:{self.port}"


Make = Callable[[type[ClusterNode], Path, dict[str, object]], ClusterNode]


class RedisCluster:
    """Its nodes run once it is entered, and serve after `form`. `login` is for their `admins`."""

    def __init__(
        self,
        folder: Path,
        size: int,
        make: Make = lambda kind, folder, config: kind(folder, config=config),
        login: Mapping[str, Any] | None = None,
    ) -> None:
        self.nodes = [make(ClusterNode, folder / str(n), _config()) for n in range(size)]
        self.admins = [
            redis.Redis(HOST, node.port, decode_responses=True, **login or {})
            for node in self.nodes
        ]

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            for each in (*self.nodes, *self.admins):
                stack.enter_context(each)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def form(self, slots: Sequence[Sequence[int]] | None = None) -> Self:
        """Give each node its slots, by default an equal share of all, and wait until they agree."""
        size, first = len(self.nodes), self.nodes[0]
        slots = slots or [range(SLOTS * n // size, SLOTS * (n + 1) // size) for n in range(size)]
        for epoch, (admin, own) in enumerate(zip(self.admins, slots, strict=True), 1):
            admin.execute_command("CLUSTER SET-CONFIG-EPOCH", epoch)
            admin.execute_command("CLUSTER ADDSLOTS", *own)
        for admin in self.admins[1:]:
            admin.execute_command("CLUSTER MEET", HOST, first.port, first.config["cluster-port"])

        def serves(admin: redis.Redis) -> bool:
            info = admin.execute_command("CLUSTER INFO")
            return (info["cluster_state"], int(info["cluster_size"])) == ("ok", size)

        wait_until(lambda: all(map(serves, self.admins)), "the Cluster to form")
        return self


def _config() -> dict[str, object]:
    return {
        "cluster-enabled": "yes",
        "cluster-port": free_port(),
        "cluster-require-full-coverage": "no",
        "cluster-allow-replica-migration": "no",  # or a node with no slot left turns replica
    }
