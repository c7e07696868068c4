"""The daemon under test: `placerd run` in its own process, with a token and default settings."""

import asyncio
import os
import secrets
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

import aiohttp
import psutil

from placerd.bench.audit import AuditFailed
from placerd.local import LocalError, Servers
from placerd.local.process import Child, last_lines
from placerd.local.server import HOST, free_port
from placerd.model.values import Json

_START_TIMEOUT_S = 600


class DaemonProcess:
    MODULE = "placerd"

    def __init__(self, servers: Servers, cell: str, folder: Path) -> None:
        self.http = f"{HOST}:{free_port()}"
        self._log = folder / f"{cell}-{self.http.partition(':')[2]}.log"
        flags = {"--kafka": servers.kafka, "--redis": servers.redis, "--cell": cell}
        command = [sys.executable, "-m", self.MODULE, "run", "--http", self.http]
        command += [word for pair in flags.items() for word in pair]
        env = {name: value for name, value in os.environ.items() if not name.startswith("PLACERD_")}
        self.token = secrets.token_hex()
        self._env = env | {"PLACERD_TOKEN": self.token}
        self.child = Child(command, self._log, self._env)
        self._process = psutil.Process(self.child.process.pid)

    def check(self) -> None:
        if self.child.process.poll() is not None:
            raise LocalError(f"the daemon ended:\n{last_lines(self._log)}")

    async def until(self, role: str) -> None:
        """Wait until it is ready, as `leader` or `standby`."""
        async with asyncio.timeout(_START_TIMEOUT_S), aiohttp.ClientSession() as http:
            while True:
                self.check()
                with suppress(aiohttp.ClientError):
                    async with http.get(f"http://{self.http}/readyz") as reply:
                        if reply.ok and (await reply.json())["role"] == role:
                            return
                await asyncio.sleep(0.05)

    @contextmanager
    def timing_health_checks(self) -> Iterator[list[float]]:
        """At the end, the list has the most seconds between two answers, and so bounds any hold."""
        command = [sys.executable, "-m", "placerd.bench.pulse", self.http]
        longest: list[float] = []
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as pulse:
            yield longest
            longest.append(float(pulse.communicate()[0]))

    @asynccontextmanager
    async def called_by(self, nodes: int) -> AsyncIterator[Callable[[int], Awaitable[None]]]:
        """Gives a way to wait until the callers know of exactly so many replicas."""
        command = [sys.executable, "-m", "placerd.bench.callers", self.http, str(nodes)]
        callers = await asyncio.create_subprocess_exec(
            *command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self._env
        )

        async def until_told(replicas: int) -> None:
            assert callers.stdin and callers.stdout
            with suppress(RuntimeError):  # they have ended, and said why
                callers.stdin.write(b"%d\n" % replicas)
            line = await asyncio.wait_for(callers.stdout.readline(), _START_TIMEOUT_S)
            if line != b"\n":
                raise AuditFailed(f"the callers ended: {line.decode()}")

        try:
            yield until_told
        finally:
            with suppress(ProcessLookupError):
                callers.kill()
            await callers.wait()

    async def ask(self, **question: object) -> Json:
        async with (
            aiohttp.ClientSession() as http,
            http.post(f"http://{self.http}/v1/query", json=question) as reply,
        ):
            answer: Json = await reply.json()
            return answer

    def resident_bytes(self) -> int:
        return int(self._process.memory_info().rss)

    def snapshot_bytes(self) -> int:
        """What its forked children do not share with it."""
        total = 0
        for child in self._process.children():
            with suppress(psutil.Error):
                total += child.memory_full_info().uss
        return total
