"""Ways to load a fleet. Each booking is checked by the trace's own numbers."""

import random
import time
from collections import Counter
from itertools import count, islice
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
        self.placed = self.seconds = 0  # the processor's time, for those that were placed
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
        if answer["outcome"] == "rejected":
            return None
        self.placed += 1
        self.seconds += seconds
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


def filling(run, tasks, seed):
    """The paper's test: tasks never end. The percentage of GPUs allocated when all of them have
    been asked for, and at OVERLOAD."""
    asked = at_full = 0
    for task in _arrivals(tasks, random.Random(seed)):
        if asked + task.gpu > OVERLOAD * run.supply:
            break
        run.place(task)
        if asked < run.supply:
            at_full = run.percent
        asked += task.gpu
    return at_full, run.percent


def rates(nodes, tasks):
    """Placements for each second of the processor, until all GPUs have been asked for. Plain is
    the same tasks with no GPU, under spread. The three take turns, so that their times compare."""
    runs = {"tight": Run(nodes, "tight"), "pack": Run(nodes, "pack"), "plain": Run(nodes, "spread")}
    arrivals, asked = _arrivals(tasks, random.Random(0)), 0
    while asked < runs["tight"].supply:
        turn = [*islice(arrivals, 128)]
        asked += sum(task.gpu for task in turn)
        for name, run in runs.items():
            for task in turn:
                run.place(task.without_gpu() if name == "plain" else task)
    return {name: run.placed / run.seconds for name, run in runs.items()}


def turning_over(run, tasks, seed):
    """Tasks that ask for all the GPUs are alive, and each arrival ends random ones to keep it so.
    The mean percentage allocated while the fleet is asked for a third time over."""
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
        if total > 3 * run.supply:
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
        if run.place(task.without_gpu()):
            given += task.cpu
    return 100 * given / cpu
