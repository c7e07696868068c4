"""Publishing the difference between the risks that hold and those that were last published."""

from collections.abc import Collection, Iterable

from placerd.core.exchange import Output
from placerd.core.state import Risk, State, encode
from placerd.core.timers import Timers
from placerd.model.times import rfc3339
from placerd.model.values import Json

_TOMBSTONE_AFTER_MS = 86_400_000


def risk_json(risk: Risk, state: str = "firing") -> Json:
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
    def __init__(self, state: State) -> None:
        self._state = state
        self.tombstones: Timers[str] = Timers()
        for key, risk in state.risks.items():
            if risk.resolved_ms is not None:
                self.tombstones.set(key, risk.resolved_ms + _TOMBSTONE_AFTER_MS)

    def show(self, subject: str, kinds: Collection[str], holding: Iterable[Risk]) -> None:
        """Of these kinds, exactly the risks in `holding` now hold for `subject`."""
        risks = {risk.kind: risk for risk in holding}
        firing = self._state.firing.get(subject)
        if not (risks or firing):
            return
        for kind in kinds:
            old, new = firing.get(kind) if firing else None, risks.get(kind)
            if new:
                self._fire(old, new)
            elif old:
                self._resolve(old)

    def _fire(self, old: Risk | None, risk: Risk) -> None:
        risk = risk._replace(since_ms=old.since_ms if old else self._state.now_ms)
        if old is None or _routing(old) != _routing(risk):
            self._publish(risk, "firing")
        if risk != old:
            self._state.put_risk(risk.key, risk)

    def _resolve(self, risk: Risk) -> None:
        now_ms = self._state.now_ms
        self._publish(risk._replace(message=f"Resolved. It read: {risk.message}"), "resolved")
        spent = risk._replace(message="", labels={}, details={}, resolved_ms=now_ms)
        self._state.put_risk(risk.key, spent)
        self.tombstones.set(risk.key, now_ms + _TOMBSTONE_AFTER_MS)

    def _publish(self, risk: Risk, state: str) -> None:
        body = self._state.stamp("risk") | risk_json(risk, state)
        output = Output("risks", risk.key.encode(), encode(body), body["seq"], type="risk")
        self._state.publish(output)

    def bury(self, key: str) -> None:
        """Tombstone a key, unless its risk has fired again."""
        state = self._state
        resolved_ms = risk.resolved_ms if (risk := state.risks.get(key)) else None
        if resolved_ms is not None and resolved_ms + _TOMBSTONE_AFTER_MS <= state.now_ms:
            state.publish(Output("risks", key.encode(), None, state.seq, type="tombstone"))
            state.put_risk(key, None)
