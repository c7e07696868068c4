"""Runs each replica as the node owner's program, under a supervisor that outlives the agent."""

import asyncio
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from placerd.agent import supervisor
from placerd.agent.folders import ReplicaFolder, folder_name, take_lock
from placerd.agent.readiness import Probe
from placerd.agent.supervisor import ASSIGNMENT, ENDED, ORDERS, STARTED
from placerd.client import Assignment, Deadline, Health, Runner
from placerd.client.agent.lease import CLOCK, now

SETTLE_S = 2
"""With no `--ready`, how long a program must last to count as started."""
_POLL_S = 0.05
_OVERDUE_S = 0.1
_AGENTS_OWN = ("PLACERD_", "CREDENTIALS_DIRECTORY")


def find_program(flag: str, given: str) -> str:
    if found := shutil.which(given):
        return os.path.abspath(found)
    hint = "; it takes no arguments, so put them in a script" if " " in given else ""
    raise ValueError(f"{flag}: {given!r} is not a program that this user may run{hint}")


@dataclass(kw_only=True)
class Programs(Runner):
    folder: Path
    cell: str
    node: str
    program: str
    ready: str | None
    interval_s: float
    stop_timeout_s: float
    has_cards: Callable[[], bool] = lambda: False
    _probes: dict[Path, Probe] = field(default_factory=dict)
    _children: dict[Path, subprocess.Popen[bytes]] = field(default_factory=dict)

    async def find(self) -> list[Assignment]:
        found = []
        for folder in self._folders():
            given = folder.read(ASSIGNMENT)
            if given and (folder.is_in_use() or folder.read(ENDED)):
                found.append(Assignment.from_raw(given))
            else:  # such as from before a reboot
                await self._end(folder, 0)
        return found

    async def find_deadline(self) -> Deadline | None:
        orders = [each.read(ORDERS) for each in self._folders() if each.is_in_use()]
        held = [Deadline(*each["deadline"]) for each in orders if each and each.get("deadline")]
        return min(held, default=None)

    async def guard(self, replica: Assignment, deadline: Deadline | None) -> bool:
        folder = self._folder_of(replica)
        folder.path.parent.mkdir(mode=0o700, exist_ok=True)
        folder.path.mkdir(exist_ok=True)
        stop_at, kill_at = deadline[:2] if deadline else (None, None)
        self._order(folder, stop_at, kill_at, deadline)
        if folder.read(ASSIGNMENT) != replica.raw:
            folder.write(ASSIGNMENT, replica.raw)
        return True

    async def start(self, replica: Assignment) -> None:
        self._launch(self._folder_of(replica), self._environment(replica))

    async def check(self, replica: Assignment) -> Health | None:
        folder = self._folder_of(replica)
        if not folder.is_in_use():
            ended = folder.read(ENDED) or {
                "is_clean": False,
                "message": "its supervisor was killed",
            }
            return Health("finished" if ended["is_clean"] else "crashed", ended["message"])
        if (started_at := folder.read(STARTED)) is None:
            return None
        if not self.ready:
            return Health("serving") if now() - started_at >= SETTLE_S else None
        if folder.path not in self._probes:
            given, environment = folder.path / ASSIGNMENT, self._environment(replica)
            self._probes[folder.path] = Probe(self.ready, given, environment, self.interval_s)
        return self._probes[folder.path].health

    async def stop(self, replica: Assignment, within_s: float) -> None:
        await self._end(self._folder_of(replica), within_s)

    def count_running(self) -> int:
        return sum(folder.is_in_use() for folder in self._folders())

    async def _end(self, folder: ReplicaFolder, within_s: float) -> None:
        if probe := self._probes.pop(folder.path, None):
            probe.end()
        kill_at = now() + within_s
        with suppress(OSError):  # on a full disk, the trigger still works
            self._order(folder, now(), kill_at)
        while folder.is_in_use():
            if now() > kill_at + _OVERDUE_S:
                folder.pull_trigger()
            await asyncio.sleep(_POLL_S)
        if child := self._children.pop(folder.path, None):
            await asyncio.to_thread(child.wait)
        with suppress(FileNotFoundError):
            shutil.rmtree(folder.path)

    def _order(
        self,
        folder: ReplicaFolder,
        stop_at: float | None,
        kill_at: float | None,
        deadline: Deadline | None = None,
    ) -> None:
        orders = {"stop_at": stop_at, "kill_at": kill_at, "grace_s": self.stop_timeout_s}
        folder.write(ORDERS, orders | {"deadline": deadline})

    def _launch(self, folder: ReplicaFolder, environment: dict[str, str]) -> None:
        """The lock is taken first and handed over, so that no agent can find it free meanwhile."""
        if (lock := take_lock(folder.path)) is None:
            raise RuntimeError("it runs already")
        arguments = [str(folder.path), str(CLOCK), str(lock), self.program]
        try:
            self._children[folder.path] = subprocess.Popen(
                [sys.executable, "-I", "-S", supervisor.__file__, *arguments],
                stdin=subprocess.DEVNULL,
                env=environment,
                pass_fds=[lock],
                start_new_session=True,
            )
        finally:
            os.close(lock)

    def _environment(self, replica: Assignment) -> dict[str, str]:
        inherited = {k: v for k, v in os.environ.items() if not k.upper().startswith(_AGENTS_OWN)}
        inherited |= self._cards_of(replica)
        return inherited | {
            "PLACERD_CELL": self.cell,
            "PLACERD_NODE": self.node,
            "PLACERD_WORKLOAD": replica.workload,
            "PLACERD_REPLICA": str(replica.replica),
            "PLACERD_REVISION": str(replica.revision),
            "PLACERD_ASSIGNMENT": str(self._folder_of(replica).path / ASSIGNMENT),
        }

    def _cards_of(self, replica: Assignment) -> dict[str, str]:
        if not (replica.gpus or self.has_cards()):
            return {}
        names = ",".join(card.name for card in replica.gpus)
        # CUDA would number them by speed, and the node's list is in the order of the bus.
        return {"CUDA_VISIBLE_DEVICES": names, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}

    def _folder_of(self, replica: Assignment) -> ReplicaFolder:
        return ReplicaFolder(self.folder / folder_name(replica.workload, replica.replica))

    def _folders(self) -> list[ReplicaFolder]:
        return [ReplicaFolder(path) for path in self.folder.iterdir() if path.is_dir()]
