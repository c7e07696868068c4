"""Replays a trace in its own time through the engine, on a fleet so small that tasks wait."""

import heapq
from collections import Counter
from datetime import datetime
from itertools import accumulate
from typing import NamedTuple

import orjson

from placerd.core.replay import Replay
from placerd.model.limits import SECONDS
from tests.tools.trace.live import POLICY

_END, _ARRIVAL = range(2)


class Policy(NamedTuple):
    name: str
    reserves: bool  # for the tasks of several cards
    stretch: int | None = None  # `run_s` is so many times the true length

    def fields(self, task):
        fields = {"wait_s": SECONDS, "reserve": self.reserves and task.size.gpu > 1}
        return fields | ({"run_s": self.stretch * length_s(task)} if self.stretch else {})


POLICIES = (
    Policy("No reservations", False),
    Policy("Reservations", True),
    Policy("Backfill, exact run_s", True, 1),
    Policy("Backfill, run_s doubled", True, 2),
)


class Stay(NamedTuple):
    node: str
    start_s: int


def length_s(task):
    return max(1, task.deleted_s - task.created_s)


def peak_cards(tasks):
    """The most that were in use at once, had no task waited."""
    starts = [(task.created_s, task.size.gpu) for task in tasks]
    ends = [(task.created_s + length_s(task), -task.size.gpu) for task in tasks]
    return max(accumulate(cards for _, cards in sorted(starts + ends)))


def cut_down(nodes, cards):
    """The largest nodes, which can take any task, until they have so many cards."""
    largest = sorted(nodes, key=lambda node: (node.size.gpu, node.size), reverse=True)
    totals = accumulate((node.size.gpu for node in largest), initial=0)
    return [node for node, before in zip(largest, totals, strict=False) if before < cards]


def replay(nodes, tasks, policy, strategy="pack"):
    """Each task's stay. It arrives when it did, and once placed runs for as long as it did."""
    engine, stays = Replay(), {}
    by_name = {task.name: task for task in tasks}
    due = sorted((task.created_s, _ARRIVAL, task.name) for task in tasks)
    setting = POLICY | {"policy": POLICY["policy"] | {"strategy": strategy}}
    for event in setting, *(node.heartbeat() for node in nodes):
        engine.feed(orjson.dumps(event))
    while due:
        time_s, kind, name = heapq.heappop(due)
        if kind == _ARRIVAL:
            event = by_name[name].request() | policy.fields(by_name[name])
        else:
            event = {"type": "workload.release", "id": f"end-{name}", "workload": name}
        for output in map(orjson.loads, engine.feed(orjson.dumps(event | {"time": time_s}))):
            if output["type"] == "decision" and output["outcome"] == "placed":
                task = by_name[output["workload"]]
                start_s = round(datetime.fromisoformat(output["time"]).timestamp())
                stays[task.name] = Stay(output["placements"][0]["node"], start_s)
                heapq.heappush(due, (start_s + length_s(task), _END, task.name))
    return stays


def faults(nodes, tasks, stays):
    """By the trace's own numbers."""
    found = [f"{task.name} never ran" for task in tasks if task.name not in stays]
    changes = [
        (stays[task.name].start_s + after_s, sign, task)
        for task in tasks
        if task.name in stays
        for after_s, sign in ((0, 1), (length_s(task), -1))
    ]
    free = {node.name: Counter(node.size._asdict()) for node in nodes}
    for _, sign, task in sorted(changes):
        room = free[stays[task.name].node]
        room.subtract({name: sign * need for name, need in task.size._asdict().items()})
        if sign > 0 and min(room.values()) < 0:
            found.append(f"{task.name} overbooks {stays[task.name].node}")
    return found


def figures(nodes, tasks, stays):
    """Utilisation leaves out the near-idle time of the first hundredth of the arrivals."""
    first_s, last_s = tasks[len(tasks) // 100].created_s, tasks[-1].created_s
    card_seconds = 0
    waits = {"small": [], "eight": []}
    for task in tasks:
        start_s = stays[task.name].start_s
        within_s = min(start_s + length_s(task), last_s) - max(start_s, first_s)
        card_seconds += task.size.gpu * max(0, within_s)
        if task.size.gpu <= 1 or task.size.gpu == 8:
            waits["small" if task.size.gpu <= 1 else "eight"].append(start_s - task.created_s)
    cards = sum(node.size.gpu for node in nodes)
    found = {"cards": cards, "utilisation": 100 * card_seconds / cards / (last_s - first_s)}
    for size, seconds in waits.items():
        found[f"{size}_mean_h"] = sum(seconds) / max(1, len(seconds)) / 3600
        found[f"{size}_longest_h"] = max(seconds, default=0) / 3600
    return found
