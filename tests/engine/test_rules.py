"""The look-ahead of `apart` rules, and rule sets and patterns that are built to be slow."""

from itertools import combinations, pairwise

import pytest

from tests.support.scenario import Sim, nodes_of

NODES = [f"n{number:04}" for number in range(5000)]
MEMBERS = [f"w{number:04}" for number in range(1000)]


def fleet(nodes):
    sim = Sim()
    for node in nodes:
        sim.beat(node, labels={"long": "a" * 240 + node[-2:]})
    return sim


@pytest.fixture(scope="module")
def large_fleet():
    return fleet(NODES)


@pytest.fixture
def large(large_fleet):
    yield large_fleet
    for each in large_fleet.ask("query.rules")["rules"]:
        large_fleet.command("rule.delete", name=each["name"])
    for each in large_fleet.ask("query.workloads")["workloads"]:
        large_fleet.command("workload.release", workload=each["workload"])


def apart(*workloads, kind="apart"):
    name = f"{kind}-{workloads[0]}-{workloads[-1]}"
    return {"name": name, "kind": kind, "workloads": workloads}


def together(*workloads):
    return apart(*workloads, kind="together")


def only(workloads, nodes):
    return apart(*workloads, kind="node") | {"nodes": list(nodes), "strict": True}


def put(sim, *rules):
    """The codes of the last rule's conflicts. Those before it must have none."""
    acks = [sim.command("rule.put", **rule) for rule in rules]
    assert all(ack["outcome"] == "applied" for ack in acks[:-1])
    return codes(acks[-1])


def codes(answer):
    return [conflict["code"] for conflict in answer.get("conflicts", [])]


def open_to(sim, workload):
    considered = sim.place(workload, dry_run=True, explain=9)["considered"]
    return "".join(sorted(each["node"] for each in considered if each["eligible"]))


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([apart(*"xy")], "abcd"),
        ([apart(*"xy"), only("y", "a")], "bcd"),
        ([apart(*"xy"), only("y", "a") | {"strict": False}], "abcd"),
        ([apart(*"xy"), only("y", "ab")], "abcd"),
        ([apart(*"xyz"), only("yz", "ab")], "cd"),
        ([apart(*"xyz"), only("y", "ab"), only("z", "bc")], "abcd"),
        ([apart(*"xy"), together(*"yz"), only("z", "b")], "acd"),
        ([together(*"xw"), apart(*"wy"), only("y", "c")], "abd"),
        ([apart(*"xy"), apart(*"yz"), only("y", "ab"), only("z", "a")], "acd"),
        ([apart(*"xy"), only("y", ["a", "unknown"])], "bcd"),
        ([apart(*"xyzvw")], "abcd"),  # they could never all be placed, so nothing is lost
    ],
)
def test_a_member_leaves_the_nodes_that_others_cannot_do_without(rules, expected):
    sim = fleet("abcd")
    assert put(sim, *rules) == []
    assert open_to(sim, "x") == expected


def test_the_look_ahead_follows_placements_and_rule_changes():
    sim = fleet("abcd")
    put(sim, apart(*"xyz"), only("y", "ab"))
    assert open_to(sim, "x") == "abcd"
    sim.place("z", prefer="a")
    assert open_to(sim, "x") == "cd"
    put(sim, only("y", "c"))
    assert open_to(sim, "x") == "bd"
    sim.command("rule.delete", name="node-y-y")
    assert open_to(sim, "x") == "bcd"


def test_many_replicas_leave_a_node_for_each_member_to_come():
    sim = fleet("abcd")
    put(sim, apart(*"xyz"))
    assert nodes_of(sim.place("x", replicas=4)) == list("abab")
    assert [nodes_of(sim.place(name)) for name in "yz"] == [["c"], ["d"]]


def test_a_conflict_is_found_at_the_far_end_of_a_chain_of_strict_rules():
    sim, names = fleet("ab"), MEMBERS[:9]
    put(sim, *(only([name], "ab") for name in names), *(apart(*p) for p in pairwise(names)))
    assert put(sim, apart(names[0], names[-1])) == ["apart_too_few_nodes"]
    assert put(sim, apart(names[0], names[-2])) == []


def test_a_thousand_members_fit_a_thousand_nodes_and_no_fewer(large):
    assert put(large, apart(*MEMBERS), only(MEMBERS, NODES[:999])) == ["apart_too_few_nodes"]
    assert put(large, only(MEMBERS, NODES[:1000])) == []
    assert nodes_of(large.place(MEMBERS[0], replicas=3)) == [NODES[0]] * 3
    assert [nodes_of(large.place(name))[0] for name in MEMBERS[1:10]] == NODES[1:10]


def test_a_member_of_a_large_rule_places_many_replicas(large):
    put(large, apart(*MEMBERS))
    assert nodes_of(large.place(MEMBERS[0], replicas=500)) == NODES[:500]
    assert large.place(MEMBERS[1])["rejected"] == {"apart": 500}


def test_a_ladder_of_a_thousand_strict_rules_is_decided_exactly(large):
    ladder = [apart(*MEMBERS), *(only([w], NODES[n : n + 2]) for n, w in enumerate(MEMBERS))]
    ladder[1]["nodes"] = [NODES[1]]
    assert codes(large.ask("query.rules", rules=ladder)) == []
    ladder[-1]["nodes"] = [NODES[999]]
    assert codes(large.ask("query.rules", rules=ladder)) == ["apart_too_few_nodes"]


def test_a_long_chain_of_rules_arrives_one_by_one():
    sim, names = fleet("abc"), MEMBERS[:400]
    assert put(sim, *(apart(*pair) for pair in pairwise(names))) == []
    placed = [nodes_of(sim.place(name)) for name in names[:20]]
    assert all(one and other and one != other for one, other in pairwise(placed))


def mycielski(colours):
    """The edges of a graph that needs this many colours, though it has no triangle."""
    size, edges = 2, [(0, 1)]
    for _ in range(colours - 2):
        shadows = [(a, b + size) for edge in edges for a, b in (edge, edge[::-1])]
        edges += shadows + [(n + size, 2 * size) for n in range(size)]
        size = 2 * size + 1
    return MEMBERS[:size], [apart(MEMBERS[a], MEMBERS[b]) for a, b in edges]


@pytest.mark.parametrize(
    ("colours", "nodes", "expected"),
    [(4, 4, []), (4, 3, ["apart_too_few_nodes"]), (7, 7, []), (7, 6, [])],
    ids=["possible", "impossible", "large", "too hard to refute, so allowed"],
)
def test_a_hard_colouring_gets_an_answer(large, colours, nodes, expected):
    names, rules = mycielski(colours)
    assert codes(large.ask("query.rules", rules=[only(names, NODES[:nodes]), *rules])) == expected


def test_pairs_that_form_a_clique_are_refuted_without_trying_every_order(large):
    rules = [only(MEMBERS[:20], NODES[:19]), *(apart(*p) for p in combinations(MEMBERS[:20], 2))]
    assert codes(large.ask("query.rules", rules=rules)) == ["apart_too_few_nodes"]


def like(*globs):
    return {"required": True, "match": [{"key": "long", "op": "Like", "values": globs}]}


@pytest.mark.parametrize(
    ("fields", "eligible"),
    [
        ({"regex": "(a+)+07"}, 1),
        ({"regex": "(.*a){100}.{50}b"}, 0),
        ({"pattern": "*a" * 100 + "*07"}, 1),
        ({"pattern": "*a" * 500 + "b"}, 0),
        ({"affinity": [like("*a" * 100 + "*b", "*" + "?" * 120 + "07*")]}, 1),
    ],
)
def test_a_pattern_that_would_backtrack_for_ever_gets_an_answer(fields, eligible):
    assert (
        fleet(f"{'a' * 240}{n:02}" for n in range(50)).place("w", **fields)["eligible"] == eligible
    )


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"regex": "(.{30}){30}"}, "limit of 2000 steps"),
        ({"regex": r"(a)\1"}, "not an RE2"),
        ({"pattern": "*" * 1025}, "limit of 1024 characters"),
        ({"affinity": [like("?" * 205)] * 5}, "1025 characters of Like globs"),
    ],
)
def test_a_pattern_past_a_limit_is_refused(fields, error):
    assert error in Sim().place("w", **fields)["error"]
