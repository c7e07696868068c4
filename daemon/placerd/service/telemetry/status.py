"""What the daemon is doing and what is wrong, as health checks, metrics and logs report it."""

import time
from typing import Literal, get_args

import structlog

from placerd.service.telemetry.logs import mask

Role = Literal["starting", "standby", "leader", "stopping"]
Outage = Literal["kafka", "redis", "publishing", "internal"]
Halt = Literal["lost_state", "lost_input", "newer_format", "missing_rights", "other_writer"]
OUTAGES: tuple[Outage, ...] = get_args(Outage)
HALTS: tuple[Halt, ...] = get_args(Halt)

log = structlog.get_logger()


class Status:
    """An outage passes by itself. A halt needs an operator."""

    def __init__(self, stuck_after_s: float) -> None:
        self.role: Role = "starting"
        self.problems: dict[Outage | Halt, str] = {}
        self._stuck_after_s = stuck_after_s
        self._progressed = time.monotonic()

    @property
    def ready(self) -> bool:
        return self.role in ("standby", "leader") and not self.problems

    @property
    def alive(self) -> bool:
        """False only if the main loop is stuck, which a restart may cure and an outage is not."""
        return time.monotonic() - self._progressed < self._stuck_after_s

    def progress(self) -> None:
        self._progressed = time.monotonic()

    def become(self, role: Role) -> None:
        if self.role not in (role, "stopping"):
            self.role = role
            log.info("role changed", role=role)

    def report(self, problem: Outage | Halt, cause: object) -> None:
        """Log a problem when it starts, not on each retry."""
        if problem not in self.problems:
            if problem in HALTS:
                log.error("stopped deciding", problem=problem, cause=str(cause))
            else:
                log.warning("retrying", problem=problem, cause=str(cause))
        self.problems[problem] = mask(str(cause))

    def clear(self, *problems: Outage | Halt) -> None:
        for problem in problems:
            if self.problems.pop(problem, None) is not None:
                log.info("recovered", problem=problem)
