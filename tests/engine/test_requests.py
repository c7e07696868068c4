"""What a decision says, and what is remembered of its request."""

from placerd.core import Cell
from placerd.core.exchange import Limits
from tests.support.scenario import Sim, nodes_of


def fleet(cell=None):
    sim = Sim(cell)
    for name, zone, cores in (("a1", "a", 16), ("a2", "a", 8), ("b1", "b", 4)):
        labels = {"region": "eu", "zone": zone}
        sim.beat(name, labels=labels, capacity={"cpu": cores, "memory": "8Gi"})
    return sim


def test_a_decision_gives_its_whole_account():
    answer = fleet().place("api", id="r", time=10.25, needs={"cpu": "500m"}, exclude=["b1"])
    dimension = {"requested": 0, "shortfall": 0}
    assert answer == {
        "type": "decision",
        "seq": 1,
        "time": "1970-01-01T00:00:10.250Z",
        "request": "r",
        "workload": "api",
        "cause": "request",
        "outcome": "placed",
        "generation": 1,
        "revision": 1,
        "placements": [{"replica": 0, "node": "a1", "zone": "eu/a", "revision": 1}],
        "moves": [],
        "removed": [],
        "missing": 0,
        "why": "a1 keeps the most headroom (96.8%) of 2 eligible nodes",
        "needs": {"cpu": 0.5},
        "eligible": 2,
        "rejected": {"excluded": 1},
        "capacity_blocked": False,
        "considered": [
            {
                "node": "a1",
                "eligible": True,
                "unverified": False,
                "headroom_permille": 968,
                "load": 0,
                "dimensions": [
                    {"name": "cpu", "allocatable": 16, "need": 0.5, "free": 16} | dimension,
                    {"name": "memory", "allocatable": 8 << 30, "need": 0, "free": 8 << 30}
                    | dimension,
                ],
            }
        ],
        "policy": {
            "cpu_overcommit_percent": 100,
            "memory_overcommit_percent": 100,
            "min_free_disk_percent": 10,
            "reject_unknown": False,
            "strategy": "spread",
        },
        "hints": [],
        "warnings": [],
    }


def test_why_names_the_rank_that_decided():
    sim = fleet()
    assert "b1 is the preferred node" in sim.place("one", prefer="b1")["why"]
    assert "b1 has the fewest of its replicas in its zone" in grown(sim)["why"]
    sim.command("policy.set", policy={"strategy": "pack"})
    assert "b1 is the tightest fit (75.0% left)" in sim.place("three", needs={"cpu": 1})["why"]


def grown(sim):
    sim.place("two", target="a1")
    return sim.place("two", replicas=2)


def test_a_rejection_says_how_far_it_got():
    answer = fleet().place("web", replicas=4, needs={"cpu": 8})
    assert (
        answer["why"] == "only 3 of 4 replicas fit; then none of 3 nodes is eligible: cpu refused 3"
    )
    assert (answer["missing"], answer["generation"]) == (4, 0)


def test_generation_moves_only_with_the_set_or_the_spec():
    sim = fleet()
    first = sim.place("web", needs={"memory": "1Gi"})
    assert sim.place("web", needs={"memory": 1 << 30})["generation"] == first["seq"]
    assert sim.place("web", needs={"cpu": 99})["generation"] == first["seq"]
    assert sim.place("web", replicas=2, dry_run=True)["generation"] == first["seq"]
    changed = sim.place("web", needs={"memory": "1Gi"}, data=1, if_generation=first["seq"])
    assert changed["generation"] == changed["seq"]
    assert sim.command("workload.release", workload="web")["generation"] == 0


def test_a_rejected_update_returns_the_data_of_what_still_runs():
    sim = fleet()
    sim.place("web", data={"image": 1, "nothing": None})
    answer = sim.place("web", data={"image": 2}, needs={"cpu": 99})
    assert answer["data"] == {"image": 1, "nothing": None}


def test_a_dry_run_release_keeps_the_workload():
    sim = fleet()
    sim.place("web")
    preview = sim.command("workload.release", workload="web", dry_run=True)
    assert (preview["type"], preview["placements"], len(preview["removed"])) == ("preview", [], 1)
    assert nodes_of(sim.ask("query.workloads")["workloads"][0]) == ["a1"]


def test_an_unknown_name_in_the_allow_list_is_a_warning():
    assert fleet().place("web", nodes=["a2", "a9"])["warnings"] == ["no node is named a9"]


def test_only_the_latest_ids_are_remembered():
    sim = fleet(Cell(limits=Limits(remembered_ids=2)))
    for name in ("x", "y", "z"):
        sim.place(name, id=name)
    assert sim.place("y", id="y")["duplicate"]
    assert "duplicate" not in sim.place("x", id="x")
    assert sim.place("z", id="z")["duplicate"]
    assert "duplicate" not in sim.place("y", id="y")


def test_seq_counts_every_output_from_one():
    sim = fleet()
    sim.place("web", replicas=2, target="a1")
    sim.feed(b"nonsense")
    sim.ask("query.nodes")
    sim.at(100)
    seqs = [output["seq"] for output in sim.outputs if output["type"] != "answer"]
    assert seqs == list(range(1, len(seqs) + 1))
    assert {output["type"] for output in sim.outputs} == {
        "decision",
        "risk",
        "dead_letter",
        "answer",
    }


def test_an_agent_is_told_which_workloads_to_stop_when_cut_off():
    sim = fleet()
    assert sim.place("web", on_node_loss="replace")["on_node_loss"] == "replace"
    assert "on_node_loss" not in sim.place("db")


def test_a_rehearsal_says_how_many_nodes_it_lost():
    sim = fleet()
    assert [sim.ask("query.fail", pattern=glob)["lost_nodes"] for glob in ("a*", "A*")] == [2, 0]
