"""Sending one node's heartbeats."""

from placerd.client.agent.outages import Outage, log
from placerd.client.client import Client
from placerd.client.errors import Timeout
from placerd.model.values import Json

_LEAST_TIMEOUT_S = 2


class Heartbeats:
    def __init__(self, client: Client, node: str, interval_s: float) -> None:
        self.timeout_s = max(interval_s, _LEAST_TIMEOUT_S)
        self.acknowledged = 0
        self._client, self._node, self._interval_s = client, node, interval_s
        self._outage = Outage("report")

    async def send(self, fields: Json) -> bool:
        """Whether Kafka took it. One that it does not is dropped for a fresh one."""
        try:
            await self._client.heartbeat(self._node, timeout_s=self.timeout_s, **fields)
        except Timeout as error:
            # A slow refusal, as of a wrong password, can come after the first timeout.
            self._outage.note(error, kind=error.__cause__ is None)
            return False
        self.acknowledged += 1
        if self._outage.end():
            log.info("reporting as %r every %g s", self._node, self._interval_s)
        return True
