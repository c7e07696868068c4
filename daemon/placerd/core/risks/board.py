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
_REPEAT_AFTER_MS = 60_000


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


def _named(risk: Risk) -> list[str]:
    return risk.details.get("workloads", [])


class Board:
    def __init__(self, state: State, alarms: Alarms) -> None:
        self._state = state
        self.due: list[str] = []  # the keys to revisit
        self._timers = alarms.add(self.due.extend)
        for key, risk in state.risks.items():
            if risk.resolved_ms is not None:
                self._timers.set(key, risk.resolved_ms + _TOMBSTONE_AFTER_MS)
            elif _named(risk) != risk.published_workloads:
                self._timers.set(key, risk.published_ms + _REPEAT_AFTER_MS)

    def _firing(self, kind: str, subject: str) -> Risk | None:
        return self._state.firing.get(subject, {}).get(kind)

    def dated(self, risk: Risk) -> Risk:
        old = self._firing(risk.kind, risk.subject)
        if old is None:
            return risk._replace(since_ms=self._state.now_ms)
        return risk._replace(
            since_ms=old.since_ms,
            published_ms=old.published_ms,
            published_workloads=old.published_workloads,
        )

    def _is_news(self, old: Risk, risk: Risk) -> bool:
        """Whether it names other workloads than it did, and may be published again by now."""
        if _named(risk) == old.published_workloads:
            return False
        due_ms = old.published_ms + _REPEAT_AFTER_MS
        if due_ms > self._state.now_ms:
            self._timers.set(risk.key, due_ms)
        return due_ms <= self._state.now_ms

    def fire(self, risk: Risk) -> None:
        old = self._firing(risk.kind, risk.subject)
        risk = self.dated(risk)
        now_ms = self._state.now_ms
        if old is None or _routing(old) != _routing(risk) or self._is_news(old, risk):
            self._publish(risk, "firing")
            risk = risk._replace(published_ms=now_ms, published_workloads=_named(risk))
        if risk != old:
            self._state.put_risk(risk.key, risk)

    def resolve(self, kind: str, subject: str) -> None:
        if (risk := self._firing(kind, subject)) is None:
            return
        now_ms = self._state.now_ms
        self._publish(risk._replace(message=f"Resolved. It read: {risk.message}"), "resolved")
        self._state.put_risk(risk.key, risk.resolved(now_ms))
        self._timers.set(risk.key, now_ms + _TOMBSTONE_AFTER_MS)

    def _publish(self, risk: Risk, state: Literal["firing", "resolved"]) -> None:
        body: RiskOutput = {"type": "risk", **self._state.stamp(), **risk_json(risk, state)}
        output = Output("risks", risk.key.encode(), encode(body), body["seq"], type="risk")
        self._state.publish(output)

    def revisit(self, key: str) -> None:
        """Publish a change that was held back, or tombstone a key that has stayed resolved."""
        state = self._state
        if (risk := state.risks.get(key)) is None:
            return
        if risk.resolved_ms is None:
            self.fire(risk)
        elif risk.resolved_ms + _TOMBSTONE_AFTER_MS <= state.now_ms:
            state.publish(Output("risks", key.encode(), None, state.seq, type="tombstone"))
            state.put_risk(key, None)
