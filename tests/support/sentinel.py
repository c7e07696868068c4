"""A primary, its replicas and their sentinels, set to fail over within a few seconds."""

from contextlib import ExitStack, suppress
from functools import partial

import redis

from placerd.local import RedisServer
from placerd.local.server import HOST
from tests.support.waiting import wait_until

NAME = "placerd"


class SentinelServer(RedisServer):
    name = "Sentinel"
    ready_line = b"+monitor"

    def prepare(self):
        file = self.folder / "redis.conf"
        learned = file.exists() and file.read_text()  # a sentinel keeps its state there
        command = super().prepare()
        if learned:
            file.write_text(learned)
        return [*command, "--sentinel"]


class SentinelRedis:
    """`with SentinelRedis(folder) as group:` gives `group.url` for the setting `redis`.

    `servers` and `sentinels` can be killed and started again. Start a server with `rejoin`, or it
    is a second primary until the sentinels notice. `make(kind, folder, config)` builds each
    process, and `client_options` are for this class's own connections.
    """

    def __init__(
        self, folder, replicas=1, sentinels=3, down_after_ms=1000, make=None, client_options=None
    ):
        make = make or (lambda kind, folder, config: kind(folder, config=config))
        self._client_options = {"socket_timeout": 5, "retry": None} | (client_options or {})
        quick = {"repl-diskless-sync-delay": 0}
        self.servers = [
            make(RedisServer, folder / f"redis-{number}", quick) for number in range(replicas + 1)
        ]
        watch = {
            "sentinel monitor": f"{NAME} {HOST} {self.servers[0].port} {sentinels // 2 + 1}",
            "sentinel down-after-milliseconds": f"{NAME} {down_after_ms}",
            "sentinel failover-timeout": f"{NAME} {2 * down_after_ms}",
        }
        self.sentinels = [
            make(SentinelServer, folder / f"sentinel-{number}", watch)
            for number in range(sentinels)
        ]
        self.addresses = ",".join(f"{HOST}:{each.port}" for each in self.sentinels)
        self.url = f"redis+sentinel://{self.addresses}/{NAME}"

    def __enter__(self):
        with ExitStack() as stack:
            for each in (*self.servers, *self.sentinels):
                stack.callback(each.kill)
            self.servers[0].start()
            for replica in self.servers[1:]:
                self.rejoin(replica, self.servers[0])
            for sentinel in self.sentinels:
                sentinel.start()
            self.wait_until_able_to_fail_over()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def client(self, server):
        """A plain connection to one server or sentinel."""
        return redis.Redis(HOST, server.port, decode_responses=True, **self._client_options)

    @property
    def primary(self):
        """The server that the first sentinel that answers names."""
        for sentinel in self.sentinels:
            with suppress(redis.ConnectionError), self.client(sentinel) as client:
                _, port = client.sentinel_get_master_addr_by_name(NAME)
                return next(each for each in self.servers if each.port == int(port))
        raise AssertionError("no sentinel answers")

    @property
    def replicas(self):
        primary = self.primary
        return [each for each in self.servers if each is not primary]

    def fail_over(self):
        """Kill the primary and wait until the sentinels name another. Returns the killed one."""
        old = self.primary
        old.kill()
        wait_until(lambda: self.primary is not old, "the sentinels to promote a replica")
        return old

    def rejoin(self, server, primary=None):
        """Start a stopped server as a replica, and wait until it has the primary's data."""
        server.config["replicaof"] = f"{HOST} {(primary or self.primary).port}"
        server.start()
        with self.client(server) as client:
            wait_until(lambda: client.info()["master_link_status"] == "up", "the replica's sync")

    def wait_until_able_to_fail_over(self):
        """Until each sentinel knows the others, and a replica that it could promote."""

        def is_able(client):
            peers = client.sentinel_master(NAME)["num-other-sentinels"]
            return peers >= len(self.sentinels) - 1 and any(
                each["flags"] == "slave" and each["master-link-status"] == "ok"
                for each in client.sentinel_slaves(NAME)
            )

        for sentinel in self.sentinels:
            with self.client(sentinel) as client:
                wait_until(partial(is_able, client), "the sentinels to meet")
