"""Writes seeded stories as JSON lines. It runs in the revision's tree, with its generators.

A story looks at the engine's state to choose its next event, so only one side may write it.
"""

import json
import sys
from pathlib import Path
from random import Random

from tests.properties.lifecycle.stories import plain_story, story
from tests.properties.scenarios import crowded_fleet, large_fleet, small_fleet, tangled_fleet

QUESTION_EVERY = 12


def newcomers(random):
    """Runs of simple requests that overfill a fleet, which is where the daemon takes shortcuts."""
    events = [event | {"time": 1000} for event in small_fleet(random)[:20]]
    for number in range(50):
        name = f"w{number}"
        labels = {"app": f"g{number // 4}"}
        match = [{"key": "app", "values": [labels["app"]]}]
        extras = [
            {"spread": [{"topology": "zone", "max_skew": 1, "selector": labels}]},
            {"affinity": [{"kind": "workload-anti", "required": True, "match": match}]},
            {"wait_s": 60},
            {"replicas": 2},
        ]
        request = {"type": "workload.place", "id": name, "workload": name, "labels": labels}
        request["needs"] = {"cpu": random.choice(["250m", "250m", 1, 7])}
        events.append(request | random.choice(extras + [{}] * 8))
        if random.random() < 0.1:
            gone = f"w{random.randint(0, number)}"
            events.append({"type": "workload.release", "id": f"end-{name}", "workload": gone})
        if random.random() < 0.05:
            events.append(random.choice(events[20:]))
    return events


def lifecycle_fleet(random):
    return small_fleet(random, lifecycle=True)


def large_lifecycle_fleet(random):
    return large_fleet(random, lifecycle=True)


TURNS = (
    *[story] * 10,
    *[lifecycle_fleet, tangled_fleet, newcomers] * 2,
    *[plain_story, small_fleet, large_lifecycle_fleet, crowded_fleet],
)


def question(random, told):
    nodes = [event["node"] for event in told if "node" in event] or ["n0"]
    workloads = [event["workload"] for event in told if "workload" in event] or ["a"]
    explain = {"workload": random.choice(workloads), "node": random.choice(nodes)}
    return random.choice(
        [
            {"type": "query.explain", **explain},
            {"type": "query.explain", **explain},
            {"type": "query.fail", "selector": {"zone": random.choice("xyz")}},
            {"type": "query.simulate", "needs": {"cpu": 1}, "count": 5},
            {"type": "query.risks"},
        ]
    )


def main(folder, count):
    for seed in range(int(count)):
        make = TURNS[seed * 7 % len(TURNS)]  # a stride, so that a few seeds have several kinds
        path = Path(folder, f"{seed}.jsonl")
        if path.exists():
            continue
        random = Random(seed)
        events = []
        for event in make(random):
            events.append(event)
            if random.randrange(QUESTION_EVERY) == 0:
                events.append(question(random, events))
        path.write_text("\n".join(map(json.dumps, events)))


if __name__ == "__main__":
    main(*sys.argv[1:])
