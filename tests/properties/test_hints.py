"""Every hint is true, and on plain requests none could ask for more."""

from collections import Counter
from random import Random

from tests.properties.engine import Engine
from tests.properties.reference.values import amounts
from tests.properties.scenarios import Scenario, large_fleet, small_fleet, tangled_fleet
from tests.properties.seeds import for_scenarios, seeds_below
from tests.support.stories.sharing import sharing_story


def changed(request, change):
    return {key: value for key, value in (request | change).items() if value is not None}


def outcome(engine, request):
    return engine.answer(request | {"id": "trial", "dry_run": True})["outcome"]


def assert_true(engine, history, request, change):
    if change["type"] == "workload.place":
        assert outcome(engine, changed(request, change)) == "placed", (request, change)
        return
    other = Engine()
    for event in history:
        other.send(event)
    assert other.answer(change | {"id": "hinted"})["outcome"] == "applied", change
    assert outcome(other, request) == "placed", (request, change)


def rejections(events):
    """The engine, the events up to each rejected request, the request and the hinted changes."""
    engine = Engine()
    for position, event in enumerate(events, 1):
        for output in engine.send(event):
            is_answer = event["type"] == "workload.place" and output["request"] == event["id"]
            if is_answer and output["outcome"] == "rejected":
                changes = [hint["change"] for hint in output.get("hints", ())]
                yield engine, events[:position], event, changes


def test_applying_a_hint_places_the_workload():
    seen = Counter()

    def check(events):
        for engine, history, request, changes in rejections(events):
            for change in changes:
                assert_true(engine, history, request, change)
                seen.update(change.keys() - {"type"})

    for_scenarios(30, small_fleet, check)
    for_scenarios(10, tangled_fleet, check)
    for_scenarios(2, large_fleet, check)

    assert {"needs", "replicas", "min_replicas", "node", "selector", "nodes"} <= seen.keys()
    assert {"affinity", "spread", "exact", "target"} <= seen.keys()


def test_so_does_a_hint_to_preempt_to_raise_a_limit_or_to_backfill():
    unmet = {"preempt", "limit", "run_s"}
    for seed in seeds_below(200, first=[11, 10, 7, 2]):
        for engine, history, request, changes in rejections(impatient(Random(seed))):
            for change in changes:
                assert_true(engine, history, request, change)
                unmet -= change.keys()
        if not unmet:
            break
    assert not unmet


def impatient(random):
    """Only requests that reserve wait, so that the others are rejected."""
    events = sharing_story(random)
    return [{k: v for k, v in e.items() if k != "wait_s" or "reserve" in e} for e in events]


def plain_requests(random):
    """New workloads with needs and a selection, on a fleet that fills up."""
    scenario = Scenario(random, random.randint(3, 6))
    events = scenario.events(0)
    for number in range(24):
        fields = {"replicas": random.choice([1, 1, 2, 3, 6]), "needs": scenario.needs()}
        request = scenario.request(f"w{number}", fields | scenario.selection(0.05))
        aside = random.choice([scenario.heartbeat, scenario.node_command, scenario.policy])
        events += [scenario.stamp(request), scenario.stamp(aside())]
    return events


def with_need(request, name, amount):
    return request | {"needs": request["needs"] | {name: f"{amount}m" if name == "cpu" else amount}}


def test_hints_for_a_plain_request_are_the_largest_that_fit_and_none_is_missing():
    seen = Counter()

    def check(events):
        for engine, history, request, changes in rejections(events):
            needs, most = amounts(request["needs"]), Counter()
            for change in changes:
                assert_true(engine, history, request, change)
                most["replicas"] += change.get("replicas", 0)
                less = amounts(change.get("needs", {})).items() - needs.items()
                most.update(dict(less) if len(less) == 1 else {})
            assert outcome(engine, request | {"replicas": most["replicas"] + 1}) == "rejected"
            for name in filter(needs.get, needs):
                one_more = with_need(request, name, most[name] + 1)
                assert outcome(engine, one_more) == "rejected", (one_more, changes)
            seen.update((+most).keys())

    for_scenarios(12, plain_requests, check)

    assert seen.keys() >= {"replicas", "cpu", "memory", "disk"}
