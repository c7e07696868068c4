"""The engine finds the conflicts that trying every assignment finds."""

from collections import Counter

from tests.properties.engine import Engine
from tests.properties.reference import rules as brute_force
from tests.properties.seeds import for_scenarios

NODES = ["n1", "n2", "n3", "n4"]
WORKLOADS = ["a", "b", "c", "d", "e", "f"]
BY_ASSIGNMENT = ("apart_too_few_nodes", "fleet_too_small")


def random_rule(random, name, unhoused):
    kind = random.choice(["node"] * 4 + ["apart"] * 4 + ["together"])
    if kind != "node":
        size = random.choice([1] + [2] * 16 + [3] * 4 + [4] * 2 * (kind == "apart"))
        return {"name": name, "kind": kind, "workloads": random.sample(WORKLOADS, size)}
    source = unhoused if len(unhoused) > 1 and random.random() < 0.95 else list(WORKLOADS)
    nodes = random.sample(NODES, random.choice([1, 1, 2, 2, 3]))
    return {
        "name": name,
        "kind": kind,
        "workloads": [source.pop() for _ in range(random.randint(1, 2))],
        "nodes": {node: int(random.random() < 0.08) for node in nodes},
        "strict": random.random() < 0.85,
    }


def rules_and_nodes(random):
    unhoused = random.sample(WORKLOADS, len(WORKLOADS))
    names = [f"k{number}" for number in range(random.randint(3, 9))]
    known = random.sample(NODES, random.randint(2, 4))
    events = [random_rule(random, name, unhoused) for name in names]
    events += [{"type": "node.heartbeat", "node": node} for node in known]
    return random.sample(events, len(events))


def assert_true(conflicts, rules, known):
    """They are all that there are, and each set that is blamed cannot hold by itself."""
    found = {(each["code"], frozenset(each["rules"])) for each in conflicts}
    structural, _ = brute_force.structural_conflicts(rules)
    assert {each for each in found if each[0] not in BY_ASSIGNMENT} == structural
    assert {code for code, _ in found} == brute_force.conflict_codes(rules, known)
    for code, names in found - structural:
        blamed = [rule for rule in rules if rule["name"] in names]
        assert not brute_force.can_hold(blamed, known if code == "fleet_too_small" else None)


def ask(engine, **fields):
    return engine.answer({"type": "query.rules", "id": "q", **fields})


def test_a_proposed_set_in_any_order():
    seen = Counter()

    def check(events):
        engine = Engine()
        rules = [event for event in events if "kind" in event]
        known = [event["node"] for event in events if "node" in event]
        for node in known:
            engine.send({"type": "node.heartbeat", "node": node})
        conflicts = ask(engine, rules=rules)["conflicts"]
        assert_true(conflicts, rules, known)
        assert ask(engine, rules=rules[::-1])["conflicts"] == conflicts
        seen.update({each["code"] for each in conflicts} or ["none"])

    for_scenarios(300, rules_and_nodes, check)

    assert len(seen) == 8
    assert min(seen.values()) >= 3


def test_rules_that_arrive_one_by_one():
    def check(events):
        engine, stored, known = Engine(), [], []
        for event in events:
            if "node" in event:
                engine.send(event)
                known.append(event["node"])
                continue
            ack = engine.answer({"type": "rule.put", "id": event["name"], **event})
            if brute_force.conflict_codes([*stored, event], None):
                assert ack["outcome"] == "rejected"
                assert_true(ack["conflicts"], [*stored, event], None)
            else:
                assert ack["outcome"] == "applied"
                stored.append(event)
        answer = ask(engine)
        assert {rule["name"] for rule in answer["rules"]} == brute_force.names(stored)
        assert_true(answer["conflicts"], stored, known)

    for_scenarios(80, rules_and_nodes, check)
