"""What a consumer of a cell's outputs knows, and what its store holds. Each output is checked."""

import json
from collections import Counter

from placerd.core.cell import Cell
from placerd.core.records.tables import TABLES
from placerd.model.times import read_time_ms
from placerd.placement.plugins import Plugins
from tests.support.stories.whole_sets import WholeSets

PLUGINS = Plugins.installed()


def new_cell(limits=None):
    def fail(what, error):
        cell.failures.append(error)

    cell = Cell(limits=limits, plugins=PLUGINS)
    cell.failures, cell.on_failure = [], fail
    return cell


def cell_from(records):
    cell = new_cell()
    cell.load(records)
    cell.loaded()
    return cell


def routing(risk):
    return risk["level"], risk["labels"], risk.get("zone")


def nodes_by_replica(placements):
    return {placed["replica"]: placed["node"] for placed in placements}


class Ledger:
    def __init__(self):
        self.records = {table: {} for table in TABLES}
        self.outputs = []
        self.workloads = {}  # the latest decision that left each in being
        self.old_ends = {}  # by workload and replica: the node that it is leaving, and its needs
        self.waiting = {}
        self.risks = {}
        self.resolved = {}  # until its tombstone
        self.seen = Counter()
        self._sets = WholeSets()

    def take(self, batch):
        for table, records in batch.records.items():
            merged = self.records[table] | records
            self.records[table] = {key: record for key, record in merged.items() if record}
        for output in batch.outputs:
            if output.value is None:
                del self.resolved[output.key.decode()]
                self.seen["tombstone"] += 1
                continue
            body = self._sets.read(json.loads(output.value))
            self.outputs.append(body)
            assert body["seq"] == len(self.outputs)
            assert body["type"] != "dead_letter", body["error"]
            if body["type"] == "risk":
                self._take_risk(body)
            elif body["type"] == "decision":
                self._take_decision(body)

    def _take_risk(self, risk):
        key = risk["key"]
        self.seen[risk["kind"], risk["state"]] += 1
        if risk["state"] == "resolved":
            assert self.risks.pop(key)["since"] == risk["since"]
            self.resolved[key] = risk
            return
        if old := self.risks.get(key):
            has_waited = read_time_ms(risk["time"]) - read_time_ms(old["time"]) >= 60_000
            names_others = has_waited and old.get("workloads") != risk.get("workloads")
            assert names_others or routing(old) != routing(risk), f"{key} was published twice"
        assert risk["since"] == (old["since"] if old else risk["time"])
        self.risks[key] = risk
        self.resolved.pop(key, None)

    def _take_decision(self, decision):
        name, outcome = decision["workload"], decision["outcome"]
        self.seen[decision["cause"], outcome] += 1
        if outcome == "waiting":
            assert self.waiting.setdefault(name, decision["request"]) == decision["request"]
        elif decision["cause"] == "wait":
            assert self.waiting.pop(name) == decision["request"]
        old = self.workloads.get(name, {"placements": [], "generation": 0})
        _check_differences(old, decision)
        if outcome == "released":
            self.workloads.pop(name, None)
        elif outcome == "placed":
            self.workloads[name] = decision
        self._follow_old_ends(old, decision)

    def _follow_old_ends(self, old, decision):
        known, ends = self.old_ends.get(decision["workload"], {}), {}
        former = {placed["replica"]: placed for placed in old["placements"]}
        for placed in decision["placements"]:
            if "from" in placed:
                number = placed["replica"]
                before = former[number]["node"], former[number].get("needs", old["needs"])
                ends[number] = known.get(number, before)
                assert placed["node"] != placed["from"] == ends[number][0]
        self.old_ends[decision["workload"]] = ends

    def bookings(self):
        """Each booking's node and needs."""
        for name, decision in self.workloads.items():
            yield from self.old_ends[name].values()
            for placed in decision["placements"]:
                yield placed["node"], placed.get("needs", decision["needs"])


def orders(holder):
    """What each agent is to do. A node's zone, and what was reported, change with no decision."""
    unsaid = dict.fromkeys(["zone", "state", "message"])
    return [placed | unsaid for placed in holder["placements"]]


def _check_differences(old, decision):
    before, now = nodes_by_replica(old["placements"]), nodes_by_replica(decision["placements"])
    moves = [(n, node, now[n]) for n, node in before.items() if now.get(n, node) != node]
    assert [(move["replica"], move["from"], move["to"]) for move in decision["moves"]] == moves
    assert nodes_by_replica(decision["removed"]) == {n: before[n] for n in before if n not in now}
    if decision["outcome"] == "released":
        assert (now, decision["generation"]) == ({}, 0)
    elif decision["outcome"] != "placed":
        assert (now, decision["generation"]) == (before, old["generation"])
    elif decision["request"] is None:
        assert decision["generation"] == decision["seq"]
        is_asked = decision["cause"] == "rollout" and "caused_by" in decision  # a new spec, perhaps
        assert is_asked or orders(decision) != orders(old), "a decision that changed nothing"
    else:
        allowed = [decision["seq"]] + [old["generation"]] * (now == before)
        assert decision["generation"] in allowed
