"""What the parts of one daemon share."""

from redis.asyncio import Redis
from structlog import get_logger

from placerd.core import Cell
from placerd.placement.plugins import Plugins
from placerd.service.cell_copy import CellCopy
from placerd.service.rivalry import Rivalry
from placerd.service.settings import Settings
from placerd.service.telemetry.logs import Throttle
from placerd.service.telemetry.metrics import Metrics
from placerd.service.telemetry.status import Status
from placerd.service.telemetry.tracing import spans_for
from placerd.store import Head, Lease, Store, Witness
from placerd_consumers import Partitions

log = get_logger()


class Context:
    def __init__(self, settings: Settings, redis: Redis) -> None:
        self.settings = settings
        self.redis = redis
        self.store = Store(redis, settings.cell)
        self.witness = Witness(redis, settings.cell)
        self.lease = Lease(redis, settings.cell, settings.lease_s)
        # Every call has a deadline, and no step of the main loop makes this many in a row.
        self.status = Status(60 + 10 * (settings.kafka_timeout_s + settings.redis_timeout_s))
        self.metrics = Metrics()
        self.spans = spans_for(settings)
        self.plugins = Plugins.installed(self.metrics.watch_plugin)
        self.copy = CellCopy(self.store, self._new_cell, self.status.progress)
        self.rivalry = Rivalry()
        self.partitions: Partitions | None = None  # None while Kafka is out of reach
        self.refused_head: Head | None = None  # where Redis last failed a commit with an error
        self._failure_logs = Throttle(every_s=1)

    def why_unreadable(self, is_confirmed: bool = False) -> str | None:
        """Why the copy may not be shown, if so. One that `is_confirmed` needs no look at Kafka."""
        problems = self.status.problems
        if untrue := problems.get("lost_state") or problems.get("newer_format"):
            return untrue
        if self.copy.cell is None or (self.status.role == "starting" and not is_confirmed):
            return "the daemon is still starting; see /readyz"
        return None

    def redis_answered(self) -> None:
        """A full Redis still reads and grants leases, so only a commit shows that it is well."""
        if self.copy.head != self.refused_head:
            self.status.clear("redis")

    def report_failure(self, what: str, error: Exception) -> None:
        """Count an unexpected exception, and log it unless it is one of a flood."""
        self.metrics.failures.inc()
        if self._failure_logs.allows():
            log.error("unexpected exception", what=what, exc_info=error)

    def _new_cell(self) -> Cell:
        cell = Cell(self.settings.cell, self.settings.limits, self.plugins)
        cell.on_failure = self.report_failure
        return cell
