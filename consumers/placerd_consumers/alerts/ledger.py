"""What Alertmanager should believe: the alerts that fire, and those that have ended."""

from collections import OrderedDict
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import takewhile
from typing import NamedTuple, Self

from placerd_consumers.alerts.translation import Alert, Labels, Risk

MOST_ENDED = 100_000
REPEAT_ENDED = timedelta(minutes=5)  # Alertmanager may restart before it has notified anyone


class _Entry(NamedTuple):
    version: int
    alert: Alert


class Ledger:
    """Holds each alert's last state, in order of change.

    A queue for each member would grow through an outage. Here a member keeps only the version
    that it has delivered, and a risk that flaps stays one entry.
    """

    def __init__(self, most_ended: int = MOST_ENDED) -> None:
        self.version = 0
        self._most_ended = most_ended
        self._firing: dict[str, _Entry] = {}
        self._ended: OrderedDict[Labels, _Entry] = OrderedDict()
        self._seqs: dict[str, int] = {}

    @property
    def firing(self) -> int:
        return len(self._firing)

    def record(self, risk: Risk, alert: Alert) -> None:
        """Take in a risk, unless it is a repeat, such as a takeover publishes."""
        if risk.seq <= self._seqs.get(risk.key, -1):
            return
        self._seqs[risk.key] = risk.seq
        if risk.state == "firing":
            self._fire(risk.key, alert, risk.time)
        else:
            self._withdraw(risk.key, risk.time)
            self._end(alert._replace(ended=risk.time))

    def bury(self, key: str, now: datetime) -> None:
        """Take in a tombstone."""
        self._seqs.pop(key, None)
        self._withdraw(key, now)

    def adopt(self, rebuilt: Self, now: datetime) -> None:
        """Agree with a ledger that has read the whole topic, ending whatever that lacks."""
        for key in self._firing.keys() - rebuilt._firing.keys():
            self._withdraw(key, now)
        for _, alert in rebuilt._ended.values():
            self._end(alert)
        for key, (_, alert) in rebuilt._firing.items():
            self._fire(key, alert, now)
        self._seqs = rebuilt._seqs

    def changes(self, delivered: int) -> list[Alert]:
        """The alerts that have changed since this version."""
        return _in_sending_order(
            entry.alert
            for entries in (self._firing, self._ended)
            for entry in takewhile(lambda e: e.version > delivered, reversed(entries.values()))
        )

    def everything(self, delivered: int, now: datetime) -> list[Alert]:
        """All that a member at this version needs, if it has also lost its memory."""
        ended = [entry for entry in self._ended.values() if _is_due(entry, delivered, now)]
        return _in_sending_order(entry.alert for entry in (*self._firing.values(), *ended))

    def prune(self, delivered_to_all: int, now: datetime) -> None:
        while self._ended and not _is_due(next(iter(self._ended.values())), delivered_to_all, now):
            self._ended.popitem(last=False)

    def _fire(self, key: str, alert: Alert, at: datetime) -> None:
        self._withdraw(key, at)  # with other labels it is another alert, so the old one must end
        self._ended.pop(alert.labels, None)
        self.version += 1
        self._firing[key] = _Entry(self.version, alert)

    def _withdraw(self, key: str, at: datetime) -> None:
        if old := self._firing.pop(key, None):
            self._end(old.alert._replace(ended=at))

    def _end(self, alert: Alert) -> None:
        self.version += 1
        self._ended[alert.labels] = _Entry(self.version, alert)
        self._ended.move_to_end(alert.labels)
        if len(self._ended) > self._most_ended:
            self._ended.popitem(last=False)  # Alertmanager's copy runs out by itself


def _is_due(entry: _Entry, delivered: int, now: datetime) -> bool:
    return entry.version > delivered or now - (entry.alert.ended or now) < REPEAT_ENDED


def _in_sending_order(alerts: Iterable[Alert]) -> list[Alert]:
    """An inhibiting alert starts before the others and ends after them, so that none slips out."""
    return sorted(alerts, key=lambda alert: alert.inhibits * (1 if alert.ended else -1))
