"""What every plan for the fleet promises."""

from collections import Counter

import pytest

from tests.engine.lifecycle import Led, moves, set_policy
from tests.properties.seeds import EFFORT
from tests.support.scenario import nodes_of
from tests.tools.rebalancing.fleets import SSD, apart, drifted


def constraints(random, name):
    other = f"w{random.randrange(8):03}"
    return random.choice(
        [
            *[{}] * 5,
            {"affinity": [apart(name, required=True)]},
            {"affinity": [apart(other, required=True)]},
            {"affinity": [apart(other, weight=3)]},
            {"affinity": [apart(other, weight=7, kind="workload", topology="zone")]},
            {"affinity": [apart(other, required=True, kind="workload")], "replicas": 1},
            {"within": "zone"},
            {"affinity": [{"weight": 10, "match": SSD}]},
            {"selector": {"disk": "ssd"}},
            {"spread": [{"topology": "zone"}]},
            {"movable": False, "replicas": 1},
            {"target": f"n{random.randrange(3):02}"},
        ]
    )


class Picture:
    def __init__(self, sim):
        self.nodes = {each["node"]: each for each in sim.ask("query.nodes")["nodes"]}
        self.workloads = {w["workload"]: w for w in sim.ask("query.workloads")["workloads"]}
        self.at = {name: nodes_of(each) for name, each in self.workloads.items()}

    def use(self, node):
        held = [
            self.workloads[name]["needs"] for name in self.at for n in self.at[name] if n == node
        ]
        whole = self.nodes[node]["allocatable"]
        return max(sum(needs[key] for needs in held) / whole[key] for key in ("cpu", "memory"))

    def empty(self):
        return set(self.nodes).difference(*(at for name, at in self.at.items() if name != "agent"))

    def _holding(self, name, entry):
        """How many of its replicas an affinity entry holds for."""
        if entry.get("kind", "node") == "node":
            return sum(self.nodes[node]["labels"]["disk"] == "ssd" for node in self.at[name])
        [other], topology = entry["match"][0]["values"], entry["topology"]
        others = Counter(self.nodes[node][topology] for node in self.at.get(other, ()))
        near = [others[self.nodes[node][topology]] > (other == name) for node in self.at[name]]
        return near.count(entry["kind"] == "workload")

    def merits(self, name):
        """In each, more is better."""
        spec = self.workloads[name]["spec"]
        zones = Counter(self.nodes[node]["zone"] for node in self.at[name])
        skew = max(zones.values(), default=0) - min(zones[zone] for zone in "abc")
        return [
            -len(zones) if "within" in spec else len(zones),
            *(self._holding(name, entry) for entry in spec.get("affinity", ())),
            self._holding(name, {}) if "selector" in spec else 0,
            -max(skew, 1) if "spread" in spec else 0,
        ]


def waiting(sim):
    """A request that is a little too large for every node as it is."""
    nodes = sim.ask("query.nodes")["nodes"]
    most = max(node["allocatable"]["cpu"] - node["used"]["cpu"] for node in nodes)
    assert sim.place("big", needs={"cpu": most + 1}, wait_s=600)["outcome"] == "waiting"
    return {"workload": "big"}


def check(seed, goal):
    """How many moves it checked."""
    sim, _ = drifted(seed, 9, constraints, Led())
    command = {"goal": goal} | (waiting(sim) if goal == "fit" else {})
    preview = sim.command("fleet.rebalance", dry_run=True, **command)
    sim.take_over()  # whose rows and sets are in another order
    picture = Picture(sim)
    empty, fullest = picture.empty(), max(map(picture.use, picture.nodes))
    before = {name: picture.merits(name) for name in picture.at}
    set_policy(sim, pause_moves=True)
    sim.send("fleet.rebalance", if_plan=preview["plan"], **command)
    sim.take_over()
    steps = sim.cell.state.route.steps if preview["moves"] else ()
    made = [move[1:] for move in moves(set_policy(sim, pause_moves=False))]
    listed = [(m["workload"], m["replica"], m["from"], m["to"]) for m in preview["moves"]]
    assert sorted(made) == sorted(listed)
    assert listed == [hop for hops in steps for hop in hops]
    assert len({move[:2] for move in made}) == len(made), "a replica moved twice"
    for hops in steps:  # the plan may stop after any of them
        for name, number, _, target in hops:
            assert picture.workloads[name]["spec"].get("movable", True) and name != "agent"
            picture.at[name][number] = target
        assert all(picture.use(hop.target) <= (fullest if goal == "level" else 1) for hop in hops)
        for other, merits in before.items():
            pairs = zip(merits, picture.merits(other), strict=True)
            assert all(old <= new for old, new in pairs), (other, hops)
    assert set(preview["emptied"]) == picture.empty() - empty
    if goal == "consolidate" and made:
        assert {source for _, _, source, _ in made} == set(preview["emptied"])
        assert len(picture.empty()) > len(empty)
    if goal == "fit":
        assert ("big" in Picture(sim).at) == bool(made)
    if goal == "mend":
        kinds = {risk["kind"] for risk in sim.ask("query.risks")["risks"]}
        assert "spread_skewed" not in kinds
    assert sim.command("fleet.rebalance", **command)["moves"] == []
    return len(made)


@pytest.mark.parametrize("goal", ["mend", "consolidate", "level", "fit"])
def test_a_plan_may_stop_anywhere_and_leaves_nothing_for_the_next(goal):
    assert sum(check(seed, goal) for seed in range(int(5 * EFFORT))) > 0
