"""A cell driven as the daemon drives it, with what must hold whatever it is sent."""

import json
import warnings
from contextlib import suppress

import orjson

from placerd.core import Cell
from placerd.core.exchange import Input
from placerd.core.records.tables import STORED_COMMANDS, TABLES, changed_records
from placerd.model.catalogue import TYPES_BY_TOPIC
from placerd.model.decode import parse
from placerd.model.errors import Invalid
from placerd.model.times import read_time_ms
from placerd.placement.plugins import Plugins
from placerd.state.undo import Kind
from placerd.store.encoding import pack_outputs, pack_records, unpack_outputs, unpack_records

KAFKA_RECORD_BYTES = (1 << 20) - 512  # a broker's default, less the framing
ALL_READINGS = 10**9


def check_story(lines):
    with warnings.catch_warnings(action="error"):  # NumPy only warns of an overflow
        cell = CheckedCell()
        for line in lines:
            cell.take(line)
        cell.check_reload()


class CheckedCell:
    def __init__(self, limits=None):
        self.cell = Cell(limits=limits, plugins=Plugins())
        self.failures = []
        self.cell.on_failure = lambda what, error: self.failures.append(error)
        self.cell.lead(0)
        self.stored = {table: {} for table in TABLES}
        self._seq = 0

    def take(self, line):
        """Ask a question, or send anything else on its topic, at its `time` if that is later."""
        raw = {}
        with suppress(Invalid):
            raw = parse(line)
            self.wait_until(read_time_ms(raw["time"]) if type(raw.get("time")) in (str, int) else 0)
        kind = raw["type"] if isinstance(raw.get("type"), str) else ""
        if kind.startswith("query."):
            return [self.ask(line)]
        return self.send(line, "heartbeats" if kind in TYPES_BY_TOPIC["heartbeats"] else "control")

    def wait_until(self, time_ms):
        if (elapsed_ms := time_ms - self.cell.state.now_ms) > 0:
            self.cell.listened({0: 0})
            self.cell.advance(time_ms)
            self.cell.listened({0: elapsed_ms})
            self._come_to_rest()

    def send(self, value, topic, key=None):
        """Every output that the record leads to."""
        state = self.cell.state
        self.cell.handle(Input(value, topic, 0, 0, state.now_ms, key))
        if any(output.topic == "dead-letters" for output in state.outputs):
            assert {change[0] for change in state.log.changes} == {"output"}, "it changed the state"
        return self._come_to_rest()

    def register(self, heartbeats):
        for value in heartbeats:
            self.cell.handle(Input(value, "heartbeats", 0, 0, self.cell.state.now_ms))
        self._come_to_rest()

    def ask(self, question):
        self.cell.is_slow(question)
        answer = self.cell.ask(question)
        self._raise_failures()
        assert not self.cell.state.log.changes, "a question changed the state"
        return _strict_json(orjson.dumps(answer))

    def _come_to_rest(self):
        cell = self.cell
        cell.settle(lambda: False)
        cell.assess(lambda: False)
        if cell.survey_due():
            cell.begin_survey()
            cell.accept_survey(cell.survey())
        cell.checkpoint(ALL_READINGS)
        records, outputs = cell.batch()
        cell.commit()
        self._raise_failures()
        for table, rows in unpack_records(pack_records(records)).items():
            assert rows == records[table]
            self.stored[table].update(rows)
        published = unpack_outputs(pack_outputs(outputs))
        return [self._checked(output) for output in published if output.value is not None]

    def _raise_failures(self):
        if self.failures:
            raise self.failures[0]

    def _checked(self, output):
        assert len(output.key or b"") + len(output.value) <= KAFKA_RECORD_BYTES
        assert output.topic == "dead-letters" or output.key.decode(), "it has no key"
        body = _strict_json(output.value)
        self._seq += 1
        assert body["seq"] == output.seq == self._seq
        return body

    def check_reload(self):
        """What Redis would hold is the whole state, and a successor loads the same from it."""
        self.cell.stats()
        kept = {
            table: {key: record for key, record in rows.items() if record is not None}
            for table, rows in self.stored.items()
        }
        successor = Cell(plugins=Plugins())
        successor.load(kept)
        successor.loaded()
        assert _contents(successor, kept["ids"]) == _contents(self.cell, kept["ids"])


def _contents(cell, ids):
    state = cell.state
    keys = {
        Kind.SETTING: [(m, name) for m in STORED_COMMANDS for name in state.settings(m)],
        Kind.DESCRIPTION: state.fleet.nodes,
        Kind.EXISTENCE: state.workloads,
        Kind.WAIT: state.waits,
        Kind.RISK: state.risks,
        Kind.REQUEST_ID: ids,
    }
    everything = [(kind, key, None, None) for kind in keys for key in keys[kind]]
    records = changed_records(state, everything, state.fleet.by_name)
    answers = [cell.ask(b'{"type": "query.%s"}' % about) for about in (b"nodes", b"workloads")]
    return records, state.policy, answers


def _strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text.decode(), parse_constant=refuse)
