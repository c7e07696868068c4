"""How a risk reads as an alert."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

from pydantic import AwareDatetime, BaseModel

from placerd_consumers.text import printable

LIFETIME = timedelta(minutes=15)
"""How long Alertmanager believes a firing alert, and so how long the router may be away."""

_SUBJECTS = {"workload", "node", "rule", "quota"}
_OWN_LABELS = {"alertname", "kind", "level", "cell", "subject", "zone", "workloads", *_SUBJECTS}

Labels = tuple[tuple[str, str], ...]
"""An alert's identity in Alertmanager."""


class Risk(BaseModel):
    """The fields of a record on the risks topic that routing needs."""

    seq: int
    time: AwareDatetime
    key: str
    state: Literal["firing", "resolved"]
    kind: str
    level: str
    since: AwareDatetime
    message: str
    labels: dict[str, str] = {}
    zone: str | None = None
    workload: str | None = None
    node: str | None = None
    rule: str | None = None
    quota: str | None = None
    workloads: list[str] = []


class Alert(NamedTuple):
    labels: Labels
    message: str
    runbook_url: str
    started: datetime
    ended: datetime | None = None

    @property
    def inhibits(self) -> bool:
        """Whether it is about a zone or the cell, and so may stand for many other alerts."""
        return not any(name in _SUBJECTS for name, _ in self.labels)

    def posted(self, now: datetime) -> dict[str, Any]:
        """Times are capped, as the daemon's clock may be ahead and an end must follow its start."""
        ends = min(self.ended, now) if self.ended else now + LIFETIME
        return {
            "labels": dict(self.labels),
            "annotations": {"summary": self.message, "runbook_url": self.runbook_url},
            "startsAt": min(self.started, now, ends),
            "endsAt": ends,
        }


class Translator:
    """Makes a cell's alerts, copying the `chosen` labels of each risk's workload or node."""

    def __init__(self, cell: str, chosen: Iterable[str], runbook: str) -> None:
        self.cell = cell
        self._runbook = runbook.partition("#")[0]
        self._sources: dict[str, str] = {}
        for source in chosen:
            name = _label_name(source)
            if (other := self._sources.setdefault(name, source)) != source:
                raise ValueError(
                    f"labels {other!r} and {source!r} would both be named {name}; choose one"
                )

    def alert(self, risk: Risk) -> Alert:
        labels = {
            "alertname": "Placerd" + risk.kind.title().replace("_", ""),
            "kind": risk.kind,
            "level": risk.level,
            "cell": self.cell,
            "subject": risk.key.partition("/")[2],
            "zone": risk.zone,
            "workload": risk.workload,
            # A workload's node can change with no new record, so it would not stay true.
            "node": None if risk.workload else risk.node,
            "rule": risk.rule,
            "quota": risk.quota,
            # Alertmanager notifies nobody of a new summary, only of new labels.
            "workloads": ",".join(sorted(risk.workloads)),
        }
        labels |= {name: risk.labels.get(source) for name, source in self._sources.items()}
        # Alertmanager drops empty values, so they must not tell two alerts apart here.
        identity = tuple((name, printable(value)) for name, value in labels.items() if value)
        runbook_url = f"{self._runbook}#{quote(risk.kind)}"
        return Alert(identity, printable(risk.message), runbook_url, risk.since)


def _label_name(source: str) -> str:
    """A name that every Alertmanager accepts, and that is neither reserved nor one of ours."""
    name = re.sub(r"[^A-Za-z0-9_]", "_", source)
    return f"label_{name}" if name in _OWN_LABELS or re.match(r"[0-9]|__", name) else name
