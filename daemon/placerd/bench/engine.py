"""A cell with no servers around it, for what is measured in processor time."""

from collections.abc import Iterable
from time import process_time
from typing import cast

from placerd.bench.audit import Audit
from placerd.core import Cell
from placerd.core.exchange import InputTopic, read_ahead
from placerd_consumers import Record


def _never() -> bool:
    return False


class Engine:
    def __init__(self, nodes: Iterable[Record], audit: Audit) -> None:
        self.audit = audit
        self._cell = Cell()
        self._cell.lead(0)
        self.seconds_of(nodes)

    def seconds_of(self, records: Iterable[Record]) -> float:
        """Of one batch, from its bytes to its encoded records, with follow-ups and risks."""
        cell, records, started = self._cell, [*records], process_time()
        inputs = [read_ahead(r.value, cast(InputTopic, r.topic), 0, 0, 0) for r in records]
        cell.handle_all(inputs, _never)
        cell.settle(_never)
        cell.assess(_never)
        outputs = cell.batch().outputs
        cell.commit()
        seconds = process_time() - started
        self.audit.read(each.value for each in outputs if each.value)
        self.audit.require_all_answered()
        return seconds
