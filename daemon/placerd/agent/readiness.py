"""Asking the node owner's `--ready` program whether a replica serves."""

import asyncio
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from placerd.agent.supervisor import how_it_ended
from placerd.client import Health
from placerd.client.agent.lease import now

TIMEOUT_S = 10
_FAILURES = 3
_POLL_S = 0.02


class Probe:
    """Of one start of one replica. It runs beside the checks, which must not wait for it."""

    def __init__(
        self, program: str, given: Path, environment: dict[str, str], interval_s: float
    ) -> None:
        self.health: Health | None = None
        self._program, self._given, self._environment = program, given, environment
        self._task = asyncio.create_task(self._repeat(interval_s))

    def end(self) -> None:
        self._task.cancel()

    async def _repeat(self, interval_s: float) -> None:
        failures = 0
        while True:
            fault = await self._fault()
            failures = failures + 1 if fault else 0
            if not fault:
                self.health = Health("serving")
            elif failures >= _FAILURES:
                self.health = Health("waiting", f"not ready: {fault}")
            await asyncio.sleep(min(interval_s, 1) if fault else interval_s)

    async def _fault(self) -> str | None:
        try:
            probe = self._launch()
        except OSError as error:
            return f"cannot run the check: {error.strerror}"
        try:
            until = now() + TIMEOUT_S
            while probe.poll() is None:
                if now() > until:
                    return f"no answer within {TIMEOUT_S} s"
                await asyncio.sleep(_POLL_S)
            return how_it_ended(probe.returncode) if probe.returncode else None
        finally:
            with suppress(OSError):
                os.killpg(probe.pid, signal.SIGKILL)

    def _launch(self) -> subprocess.Popen[bytes]:
        with self._given.open("rb") as given:
            return subprocess.Popen(
                [self._program],
                stdin=given,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=self._environment,
                start_new_session=True,
            )
