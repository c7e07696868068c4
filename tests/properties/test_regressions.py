"""Faults that random scenarios found, each cut down to its cause."""

from itertools import count

from tests.properties.engine import Engine

IDS = map("r{}".format, count())


def fleet(**nodes):
    engine = Engine()
    for name, fields in nodes.items():
        engine.send({"type": "node.heartbeat", "node": name, **fields})
    return engine


def send(engine, event_type, **fields):
    return engine.answer({"type": event_type, "id": next(IDS), **fields})


def place(engine, workload, **fields):
    return send(engine, "workload.place", workload=workload, **fields)


def nodes_of(decision):
    return [each["node"] for each in decision["placements"]]


def test_an_apart_rule_that_is_one_node_short_still_uses_the_nodes_there_are():
    engine = fleet(n1={}, n2={})
    send(engine, "rule.put", name="trio", kind="apart", workloads=["a", "b", "c"])

    assert [nodes_of(place(engine, name)) for name in "abc"] == [["n1"], ["n2"], []]


def test_doing_without_a_resource_is_hinted_only_if_the_rest_fits():
    engine = fleet(n1={"capacity": {"cpu": 4, "memory": "4Gi"}})

    def hints(replicas):
        decision = place(engine, "job", replicas=replicas, needs={"cpu": 2, "gpu": 1})
        return [hint["message"] for hint in decision["hints"]]

    assert hints(2) == ["ask for no gpu"]
    assert hints(3) == []


def test_risks_after_a_pool_change_do_not_depend_on_the_order_of_arrival():
    def risks(names):
        engine = fleet(n1={})
        for name in names:
            place(engine, name)
        pool = {"type": "pool.put", "id": "p", "name": "held", "nodes": ["n1"]}
        outputs = engine.outputs(pool | {"only_for": {"tenant": ["acme"]}})
        return [each["key"] for each in outputs if each["type"] == "risk"]

    assert risks("ab") == risks("ba") == ["rule_violated/a", "rule_violated/b"]


def test_a_workload_that_gains_a_rival_through_a_group_is_in_breach_too():
    engine = fleet(n1={})
    send(engine, "rule.put", name="rivals", kind="apart", workloads=["cache", "web"])
    place(engine, "api")
    place(engine, "web")
    group = {"type": "rule.put", "id": "g", "name": "pair", "kind": "together"}
    outputs = engine.outputs(group | {"workloads": ["cache", "api"]})

    assert {each.get("key") for each in outputs} >= {"rule_violated/api", "rule_violated/web"}
