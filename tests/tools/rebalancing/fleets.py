"""Seeded fleets that have drifted: filled by the engine, and then thinned at random."""

from random import Random

from tests.support.scenario import Sim

# Each is cores and GiB.
MACHINES = {
    "alike": [(32, 128)],
    "three sizes": [(16, 64), (32, 128), (64, 256)],
    "lopsided": [(32, 64), (16, 128), (48, 192), (24, 96)],
}
CORES = {
    "small": [1, 2, 2, 3, 4, 6],
    "mixed": [1, 2, 3, 4, 6, 8, 12],
    "large": [4, 6, 7, 9, 11, 14],
}
SSD = [{"key": "disk", "values": ["ssd"]}]


def apart(name, **more):
    match = [{"key": "app", "values": [name]}]
    return {"kind": "workload-anti", "topology": "node", "match": match, **more}


def _constraints(random, name):
    return random.choices(
        [
            {},
            {"affinity": [apart(name, required=True)]},
            {"selector": {"disk": "ssd"}},
            {"affinity": [{"weight": 10, "match": SSD}]},
            {"movable": False, "replicas": 1},
        ],
        [70, 12, 6, 8, 4],
    )[0]


def drifted(seed, nodes=None, constraints=_constraints, sim=None):
    """A cell, and the kind of fleet that it has. Nine seeds in a row give each kind once."""
    random, sim = Random(seed), sim or Sim()
    machines, cores = list(MACHINES)[seed % 3], list(CORES)[seed // 3 % 3]
    sim.send("policy.set", policy={"heartbeat_timeout_s": 0})
    total = 0
    for number in range(nodes or random.randint(30, 60)):
        cpu, memory = random.choice(MACHINES[machines])
        labels = {"zone": "abc"[number % 3], "disk": random.choice(["ssd", "hdd"])}
        sim.beat(f"n{number:02}", capacity={"cpu": cpu, "memory": f"{memory}Gi"}, labels=labels)
        total += cpu
    if random.random() < 0.5:
        sim.place("agent", replicas="all", needs={"cpu": 0.5, "memory": "1Gi"})
    held = {}
    for number in range(total):
        name, cpu = f"w{number:03}", random.choice(CORES[cores])
        needs = {"cpu": cpu, "memory": f"{cpu * random.choice([1, 2, 4, 4, 6, 8])}Gi"}
        fields = {"replicas": random.choice([1, 1, 1, 2, 3, 5])} | constraints(random, name)
        if placed := sim.place(name, needs=needs, labels={"app": name}, **fields)["placements"]:
            held[name] = cpu * len(placed)
        if sum(held.values()) > 0.75 * total:
            break
    fill = random.uniform(0.4, 0.7)
    for name in random.sample(sorted(held), len(held)):
        if sum(held.values()) > fill * total:
            sim.send("workload.release", workload=name)
            del held[name]
    return sim, f"{machines}, {cores}"
