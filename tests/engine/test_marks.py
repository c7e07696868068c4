"""What the cell remembers of a sync, and what it refuses one."""

import pytest

from placerd.core.records.tables import STORED_COMMANDS
from placerd.model import objects
from placerd.model.events.commands import NodeRemove
from tests.engine.lifecycle import Led, fleet, listed

FIELDS = {
    "policy": {"policy": {"strategy": "pack"}},
    "profile": {"name": "x"},
    "pool": {"name": "x"},
    "rule": {"name": "x", "kind": "apart", "workloads": ["a", "b"]},
    "quota": {"name": "x", "selector": {}},
    "budget": {"name": "x", "selector": {}, "max_unavailable": 1},
    "workload": {"workload": "x"},
}
OURS = {"set": "ours", "digest": "1"}


def marks(sim):
    return {m["object"]: (m["set"], m["digest"]) for m in sim.ask("query.marks")["marks"]}


def test_all_that_commands_store_is_a_kind_of_object():
    assert STORED_COMMANDS - {NodeRemove} <= {kind.put for kind in objects.KINDS}


@pytest.mark.parametrize("kind", objects.KINDS, ids=lambda kind: kind.name)
def test_a_mark_is_stored_keeps_other_sets_off_and_goes_with_its_object(kind):
    sim = fleet("a1", sim=Led())

    def put(**more):
        return sim.command(kind.put.TYPE, **FIELDS[kind.name], **more)

    put(sync=OURS, dry_run=True)
    assert not marks(sim)
    put(sync=OURS)
    put()
    sim.take_over()
    refused = put(sync={"set": "theirs", "digest": "2"})
    assert "is of the set ours" in (refused.get("error") or refused["why"])
    assert marks(sim) == {objects.key_of(kind, "x"): ("ours", "1")}
    assert "sync" not in str(sim.ask("query.config"))
    if kind.delete:
        name = {kind.named_by: "x"}
        assert sim.command(kind.delete.TYPE, **name, sync={"set": "t"})["outcome"] == "rejected"
        sim.command(kind.delete.TYPE, **name)
        sim.take_over()
        assert not marks(sim)
        put()  # by hand, so no prune may take it
        assert sim.command(kind.delete.TYPE, **name, sync=OURS)["outcome"] == "rejected"


def test_a_mark_survives_every_other_change_and_a_rejected_sync():
    sim = fleet("a1", "b1", sim=Led())
    sim.place("web", data=0)
    sim.place("web", data=1, sync=OURS)
    for kind, fields in {"scale": {"replicas": 2}, "revert": {}, "restart": {}}.items():
        assert sim.command(f"workload.{kind}", workload="web", **fields)["outcome"] != "rejected"
    newer = OURS | {"digest": "2"}
    for fields in {"needs": {"cpu": 999}}, {"owner": "x"}, {"owner": "x", "take_over": True}:
        assert sim.place("web", sync=newer, **fields)["outcome"] == "rejected"
    assert marks(sim) == {"workload/web": ("ours", "1")}


def test_what_is_in_force_is_only_marked():
    sim = fleet("a1")
    sim.place("db", pin="a1", needs={"memory": "1Gi"})
    sim.send("replica.status", node="a1", workload="db", replica=0, state="failed")
    before = listed(sim, "db")
    assert before["placements"][0]["failed"]
    sim.place("db", pin="a1", needs={"memory": "1024Mi"}, replicas=1, sync=OURS)
    assert (listed(sim, "db"), marks(sim)) == (before, {"workload/db": ("ours", "1")})


@pytest.mark.parametrize("gets_room", [True, False])
def test_a_waiting_sync_is_marked_only_if_it_is_placed(gets_room):
    sim = fleet("a1", sim=Led())
    sim.place("big", needs={"cpu": 99}, wait_s=10, sync=OURS)
    assert sim.ask("query.marks")["marks"][0]["waiting"]
    assert sim.place("big", sync={"set": "theirs"})["outcome"] == "rejected"
    if gets_room:
        sim.beat("huge", capacity={"cpu": 100, "memory": "1Gi"})
    sim.at(20)
    assert marks(sim) == ({"workload/big": ("ours", "1")} if gets_room else {})


def test_unmarking_lets_another_set_have_it():
    sim = fleet("a1")
    sim.place("web", sync=OURS)
    assert sim.command("sync.unmark", object="workload/web", set="t")["outcome"] == "rejected"
    sim.command("sync.unmark", object="workload/web", set="ours")
    assert sim.place("web", sync={"set": "t", "digest": "2"})["outcome"] == "placed"
