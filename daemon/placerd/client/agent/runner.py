"""What an agent needs of whatever runs the replicas."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Literal, NamedTuple

from placerd.client.agent.lease import Deadline
from placerd.client.results import Assignment


class Health(NamedTuple):
    state: Literal["serving", "waiting", "finished", "crashed"]
    """`waiting` runs and does not serve. `finished` ended well, by itself."""
    message: str = ""


class Runner(ABC):
    """Calls about one replica never overlap. Those about different replicas do."""

    @abstractmethod
    async def find(self) -> Iterable[Assignment]:
        """What an earlier agent started and did not stop. Asked once, before anything else."""

    @abstractmethod
    async def start(self, replica: Assignment) -> None:
        """Need not wait until it serves. An exception counts as a crash."""

    @abstractmethod
    async def check(self, replica: Assignment) -> Health | None:
        """None, like an exception, says that it cannot tell yet, and changes nothing."""

    @abstractmethod
    async def stop(self, replica: Assignment, within_s: float) -> None:
        """Return only once it is gone, by force after `within_s`. It may be gone already."""

    async def guard(self, replica: Assignment, deadline: Deadline | None) -> bool:
        """Have a watchdog enforce the deadline should the agent fail, and say if one does.

        Called before `start`, and whenever either argument changes. None means not fenced.
        """
        return False

    async def find_deadline(self) -> Deadline | None:
        """The earliest that a watchdog still holds for an earlier agent."""
        return None
