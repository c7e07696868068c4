"""Publishing the difference between the risks that hold and those that were last published."""

from typing import Literal

from placerd.core.exchange import Output
from placerd.core.state import Risk, State, encode
from placerd.core.timers import Alarms
from placerd.model.outputs.parts import (
    RiskState,
)
from placerd.model.outputs.published import (
    RiskOutput,
)
from placerd.model.times import rfc3339

_TOMBSTONE_AFTER_MS = 86_400_000


def risk_json(risk: Risk, state: Literal["firing", "resolved"] = "firing") -> RiskState:
    return {
        "key": risk.key,
        "state": state,
        "kind": risk.kind,
        "level": risk.level,
        **risk.details,
        "labels": risk.labels,
        "since": rfc3339(risk.since_ms),
        "message": risk.message,
    }


def _routing(risk: Risk) -> tuple[object, ...]:
    return risk.level, risk.labels, risk.details.get("zone")


class Board:
    def __init__(self, state: State, alarms: Alarms) -> None:
        self._state = state
        self.due: list[str] = []  # the keys to revisit
        self._timers = alarms.add(self.due.extend)
        for key, risk in state.risks.items():
            if risk.resolved_ms is not None:
                self._timers.set(key, risk.resolved_ms + _TOMBSTONE_AFTER_MS)

    def _firing(self, kind: str, subject: str) -> Risk | None:
        return self._state.firing.get(subject, {}).get(kind)

    def dated(self, risk: Risk) -> Risk:
        old = self._firing(risk.kind, risk.subject)
        return risk._replace(since_ms=old.since_ms if old else self._state.now_ms)

    def fire(self, risk: Risk) -> None:
        old = self._firing(risk.kind, risk.subject)
        risk = self.dated(risk)
        if old is None or _routing(old) != _routing(risk):
            self._publish(risk, "firing")
        if risk != old:
            self._state.put_risk(risk.key, risk)

    def resolve(self, kind: str, subject: str) -> None:
        if (risk := self._firing(kind, subject)) is None:
            return
        now_ms = self._state.now_ms
        self._publish(risk._replace(message=f"Resolved. It read: {risk.message}"), "resolved")
        spent = risk._replace(message="", labels={}, details={}, resolved_ms=now_ms)
        self._state.put_risk(risk.key, spent)
        self._timers.set(risk.key, now_ms + _TOMBSTONE_AFTER_MS)

    def _publish(self, risk: Risk, state: Literal["firing", "resolved"]) -> None:
        body: RiskOutput = {"type": "risk", **self._state.stamp(), **risk_json(risk, state)}
        output = Output("risks", risk.key.encode(), encode(body), body["seq"], type="risk")
        self._state.publish(output)

    def revisit(self, key: str) -> None:
        """Tombstone a key, unless its risk has fired again."""
        state = self._state
        resolved_ms = risk.resolved_ms if (risk := state.risks.get(key)) else None
        if resolved_ms is not None and resolved_ms + _TOMBSTONE_AFTER_MS <= state.now_ms:
            state.publish(Output("risks", key.encode(), None, state.seq, type="tombstone"))
            state.put_risk(key, None)
