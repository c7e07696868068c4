"""Victims and roles, against exhaustive searches on small fleets.

The oracle does the searching, so these stories only have to give it enough to compare.
"""

from collections import Counter
from itertools import permutations, product
from random import Random

import pytest

from tests.properties.engine import Engine
from tests.properties.seeds import EFFORT
from tests.properties.test_safety import check
from tests.support.stories.promises import DryRuns
from tests.support.stories.sharing import CrowdStory, SharingStory
from tests.support.stories.shrink import report
from tests.support.stories.story import play

pytestmark = pytest.mark.stories


def sound_runs(seeds, story, *promise):
    for seed in seeds:
        run = play(seed, *promise, story=story)
        if run.complaints:
            pytest.fail(f"story {seed}:\n{report(run)}", pytrace=False)
        yield run


def outputs_of(runs):
    return (output for run in runs for step in run.steps for output in step.outputs)


def turns(output):
    yield output.get("cause")
    yield from output.keys() & {"victims", "quota"}
    yield from (output.get("rejected") or {}).keys() & {"reserved", "within"}
    if "victims" in output:
        yield f"{output['cause']} evicts"


def test_the_oracle_has_no_complaint_of_a_shared_fleet_whose_stories_reach_every_turn():
    met = {
        turn
        for output in outputs_of(sound_runs([*range(6), 8, 15], SharingStory))
        for turn in turns(output)
    }
    assert met >= {"completed", "expired", "preempted", "quota", "reserved", "within"}
    assert met >= {"request evicts", "wait evicts"}


@pytest.mark.parametrize(
    ("story", "seeds"),
    [(SharingStory, [144, 168, 185, 279, 308, 372, 476]), (CrowdStory, [20, 26, 69, 127])],
)
def test_nor_of_those_that_once_failed(story, seeds):
    check(seeds, story)


def test_a_dry_run_of_a_command_lists_the_moves_of_victims_and_gangs():
    outputs = outputs_of(sound_runs(range(3), SharingStory, DryRuns))
    assert "preempted" in {each.get("cause") for each in outputs}


def test_one_replica_takes_the_cheapest_victims_on_a_cell_with_a_history():
    runs = sound_runs(range(int(12 * EFFORT)), CrowdStory)
    counts = Counter(len(each["victims"]) for each in outputs_of(runs) if "victims" in each)
    assert counts[1] > 10
    assert counts.total() > counts[1]


def fits(nodes, roles):
    replicas = [role for role in roles for _ in range(role["replicas"])]
    options = [
        [n for n, node in enumerate(nodes) if role["selector"].items() <= node["labels"].items()]
        for role in replicas
    ]
    for chosen in product(*options):
        used = Counter()
        for role, n in zip(replicas, chosen, strict=True):
            used.update({(n, name): need for name, need in role["needs"].items()})
        if all(use <= nodes[n]["capacity"][name] for (n, name), use in used.items()):
            yield {nodes[n]["labels"]["rack"] for n in chosen}


def tight_roles(random):
    pick = random.choice
    nodes = [
        {
            "labels": {"rack": pick("aab"), "disk": pick(["ssd", "hdd"])},
            "capacity": {"cpu": pick([4, 5, 6, 8]), "memory": pick([4, 6, 8])},
        }
        for _ in range(pick([2, 3, 3]))
    ]
    roles = [
        {
            "name": name,
            "replicas": pick([1, 1, 2]),
            "needs": {"cpu": pick([1, 2, 3, 4]), "memory": pick([1, 2, 3, 4])},
            "selector": pick([{}, {}, {}, {"disk": "ssd"}]),
        }
        for name in "xyz"
    ]
    return nodes, roles


def test_roles_are_placed_just_when_they_fit_whatever_their_order():
    seen = Counter()
    for seed in range(int(60 * EFFORT)):
        nodes, roles = tight_roles(Random(seed))
        engine = Engine()
        for number, node in enumerate(nodes):
            engine.send({"type": "node.heartbeat", "node": f"n{number}"} | node)
        within = "rack" if seed % 3 == 0 else None
        expected = any(len(racks) == 1 or not within for racks in fits(nodes, roles))
        request = {"type": "workload.place", "id": "r", "workload": "w", "dry_run": True}
        for order in permutations(roles):
            answer = engine.answer(request | {"roles": order, "within": within})
            assert (answer["outcome"] == "placed") == expected, (nodes, order, within)
        seen[expected] += 1
    assert min(seen[True], seen[False]) > 15
