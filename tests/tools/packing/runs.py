"""Three ways to load a fleet. Each booking is checked by the trace's own numbers."""

import random
import time
from collections import Counter
from itertools import count
from statistics import mean

import orjson

from placerd.core.replay import Replay
from tests.tools.trace.alibaba import TraceError

OVERLOAD = 1.3


class Run:
    def __init__(self, nodes, strategy):
        self.nodes = {node.name: node for node in nodes}
        self.supply = 1000 * sum(node.cards for node in nodes)
        self.given = 0
        self.seconds = Counter()  # of the processor, by outcome
        self.answers = Counter()
        self._engine, self._names = Replay(), map("t{}".format, count())
        self._used, self._running = Counter(), {}
        policy = {"strategy": strategy, "heartbeat_timeout_s": 0}
        self._send({"type": "policy.set", "id": "policy", "policy": policy})
        for node in nodes:
            self._send(node.heartbeat())

    def _send(self, event):
        return self._engine.feed(orjson.dumps(event))

    def place(self, task):
        """Its name, if it was placed."""
        name = next(self._names)
        event = task.request(name)
        started = time.process_time()
        lines = self._send(event)
        seconds = time.process_time() - started
        answer = orjson.loads(lines[0])
        if answer.get("outcome") not in ("placed", "rejected"):
            raise TraceError(f"{task} was answered {answer}")
        self.seconds[answer["outcome"]] += seconds
        self.answers[answer["outcome"]] += 1
        if answer["outcome"] == "rejected":
            return None
        self._book(name, task, *answer["placements"])
        return name

    def _book(self, name, task, placement):
        node = self.nodes[placement["node"]]
        shares = {card["name"]: round(card["share"] * 1000) for card in placement.get("gpus", ())}
        is_allowed = not task.models or node.model in task.models
        if not is_allowed or [*shares.values()] != [task.share] * task.cards:
            raise TraceError(f"{task} was given {placement}")
        limits = {f"c{number}": 1000 for number in range(node.cards)}
        limits |= {"cpu": node.cpu, "memory": node.memory}
        parts = shares | {"cpu": task.cpu, "memory": task.memory}
        takes = {(node.name, part): amount for part, amount in parts.items()}
        self._used.update(takes)
        if any(self._used[node.name, part] > limits.get(part, 0) for part in parts):
            raise TraceError(f"{task} overbooks {node.name}")
        self._running[name] = task, takes
        self.given += task.gpu

    def end(self, name):
        self._send({"type": "workload.release", "id": f"end-{name}", "workload": name})
        task, takes = self._running.pop(name)
        self._used.subtract(takes)
        self.given -= task.gpu

    @property
    def percent(self):
        return 100 * self.given / self.supply


def _arrivals(tasks, rng):
    """Every task once, and then any of them."""
    yield from rng.sample(tasks, len(tasks))
    while True:
        yield rng.choice(tasks)


def filling(runs, tasks, seed):
    """The paper's test: tasks never end. For each run, the percentage of GPUs allocated when all
    of them have been asked for, and at OVERLOAD. Runs take turns, so their times compare."""
    asked, supply, at_full = 0, runs[0].supply, []
    for task in _arrivals(tasks, random.Random(seed)):
        if asked + task.gpu > OVERLOAD * supply:
            break
        for run in runs:
            run.place(task)
        if asked < supply:
            at_full = [run.percent for run in runs]
        asked += task.gpu
    return [(full, run.percent) for full, run in zip(at_full, runs, strict=True)]


def turning_over(run, tasks, seed, turns=3):
    """Tasks that ask for all the GPUs are alive, and each arrival ends random ones to keep it so.
    The mean percentage allocated, once they have all been replaced once."""
    rng = random.Random(seed)
    alive, asked, total, samples = [], 0, 0, []
    for task in _arrivals(tasks, rng):
        asked, total = asked + task.gpu, total + task.gpu
        while asked > run.supply and alive:
            gpu, name = alive.pop(rng.randrange(len(alive)))
            asked -= gpu
            if name:
                run.end(name)
        alive.append((task.gpu, run.place(task)))
        if total > 2 * run.supply:
            samples.append(run.percent)
        if total > (1 + turns) * run.supply:
            break
    return mean(samples)


def without_gpus(run, tasks, seed):
    """The same tasks ask for no GPU. The percentage of cpu allocated once all is asked for."""
    cpu = sum(node.cpu for node in run.nodes.values())
    asked = given = 0
    for task in _arrivals(tasks, random.Random(seed)):
        asked += task.cpu
        if asked > cpu:
            break
        if run.place(task._replace(cards=0, share=0, models=())):
            given += task.cpu
    return 100 * given / cpu
