"""Every release's Redis state and backup can be opened, and the cell's life goes on.

These tests stay for every later format, so they use only what an operator or a client can.
The cell is the one in story.py. Never write a release's files again to make a test pass.
"""

from tests.live.released import saved
from tests.live.released.story import SLOT, TRACEPARENT, command, node, place, status
from tests.support import wait_until

PROSE = ("why", "error")


def cut_to(released, now):
    """`now` without the fields that were added after the release."""
    if isinstance(released, dict) and isinstance(now, dict):
        return {key: cut_to(released[key], now[key]) for key in released if key in now}
    if isinstance(released, list) and isinstance(now, list) and len(released) == len(now):
        return list(map(cut_to, released, now))
    return now


def fleet_and_placements(answers):
    return [answer[part] for answer in answers for part in ("nodes", "workloads") if part in answer]


def wait_for_nodes(opened, workload, *nodes):
    wait_until(lambda: opened.nodes_of(workload) == [*nodes], f"{workload} to be on {nodes}")


def messages_about(opened, request):
    wanted = f'"request":"{request}"'.encode()
    return [each for each in opened.cell.messages("decisions") if wanted in each.value()]


def test_the_answers_contain_all_that_the_release_answered(opened):
    for released, now in zip(opened.released_answers, opened.answers, strict=True):
        assert cut_to(released, now) == released


def test_each_request_is_still_known_with_its_outcome(opened):
    for repeat in opened.released_repeats:
        released = {key: value for key, value in repeat.items() if key not in PROSE}
        assert cut_to(released, opened.repeats[released["request"]]) == released


def test_a_new_leader_publishes_the_rest_ends_an_overdue_wait_and_moves_nothing(opened):
    news = [each for each in opened.first_decisions if not each.get("duplicate")]
    said = [(each["request"], each["outcome"]) for each in news]
    assert said == [("unannounced", "placed"), ("impatient", "rejected")]
    released = fleet_and_placements(opened.released_answers)
    assert cut_to(released, fleet_and_placements(opened.answers_as_leader)) == released


def test_a_risk_that_was_resolved_long_ago_gets_its_tombstone(opened):
    def tombstones():
        return [each.key() for each in opened.cell.messages("risks") if each.value() is None]

    assert wait_until(tombstones, "a tombstone") == [b"node_offline/back-1"]


def test_a_firing_risk_is_resolved_with_the_time_at_which_it_began(opened):
    [risks] = [answer["risks"] for answer in opened.released_answers if "risks" in answer]
    [firing] = [risk for risk in risks if risk["key"] == "node_offline/silent-1"]
    opened.send(node("silent-1"))

    def resolved():
        about = [risk for risk in opened.cell.outputs("risks") if risk["key"] == firing["key"]]
        return [risk["since"] for risk in about if risk["state"] == "resolved"]

    assert wait_until(resolved, "the risk to be resolved") == [firing["since"]]


def test_a_handover_ends_and_frees_what_its_old_end_held(opened):
    assert opened.node("update-1")["used"]["gpu"] == 1
    opened.send(status("grown", "update-2", "started"))
    wait_until(lambda: "from" not in opened.placements("grown")[0], "the handover's end")
    assert opened.node("update-1")["used"]["gpu"] == 0
    assert opened.node("update-2")["used"]["gpu"] == 2


def test_a_handover_that_fails_goes_back(opened):
    opened.send(status("drained", "drain-2", "failed"))
    wait_for_nodes(opened, "drained", "drain-1")


def test_a_paused_drain_goes_on_at_its_own_pace(opened):
    opened.decide(command("policy.set", id="resume", policy={"pause_moves": False}))
    wait_for_nodes(opened, "held", "paused-1", "paused-1", "paused-2")


def test_waiting_requests_are_placed_by_priority_when_room_comes(opened):
    opened.decide(command("workload.release", workload="holder"))
    wait_for_nodes(opened, "urgent", "queue-1")
    assert opened.nodes_of("meek") == []
    wait_until(lambda: len(messages_about(opened, "urgent")) == 2, "the repeat and the decision")
    decision = messages_about(opened, "urgent")[-1]
    assert b'"data":{"job":7}' in decision.value()
    assert decision.headers() == [("traceparent", TRACEPARENT.encode())]


def test_a_waiting_update_is_made_when_room_comes(opened):
    opened.send(node("scale-2", SLOT))
    wait_for_nodes(opened, "scaled", "scale-1", "scale-2")


def test_a_short_workload_grows_when_room_comes(opened):
    opened.send(node("short-2", SLOT))
    wait_for_nodes(opened, "short", "short-1", "short-2")


def test_a_workload_of_all_nodes_takes_a_new_one(opened):
    opened.send(node("each-3"))
    wait_for_nodes(opened, "agent", *sorted(["each-1", "each-2", "each-3"] * 2))


def test_a_node_on_which_a_replica_failed_is_still_avoided(opened):
    opened.cell.register(opened.daemon, node("flaky-3"))
    opened.send(status("flaky", "flaky-2", "failed"))
    wait_for_nodes(opened, "flaky", "flaky-3")


def test_a_replica_that_was_given_up_is_placed_by_the_next_request(opened):
    for workload, fields in (("broken", {}), ("fixed", {"movable": False})):
        assert opened.nodes_of(workload) == []
        again = opened.decide(place(workload, workload, id=f"{workload}-again", **fields))
        assert len(again["placements"]) == 1


def test_gpu_counts_are_whole_cards(opened):
    assert opened.decide(place("two-cards", "gpu", needs={"gpu": 2}))["outcome"] == "rejected"
    assert opened.decide(place("last-card", "gpu", needs={"gpu": 1}))["outcome"] == "placed"
    assert opened.decide(place("fifth-card", "gpu", needs={"gpu": 1}))["outcome"] == "rejected"
    assert opened.node("gpu-1")["used"]["gpu"] == 4


def test_a_node_that_was_taken_whole_admits_nobody(opened):
    assert opened.decide(place("guest", "whole", needs={"memory": 1}))["outcome"] == "rejected"


def test_the_policy_still_refuses_a_node_of_unknown_size(opened):
    request = place("daring", "bare", selector={}, nodes=["bare-1"])
    assert opened.decide(request)["outcome"] == "rejected"


def test_pools_rules_and_profiles_still_steer(opened):
    opened.decide(place("ours", "tenant", labels={"tenant": "acme"}))
    opened.decide(place("theirs", "tenant", prefer="tenant-2"))
    opened.decide(place("b", "ruled", prefer="ruled-1"))
    opened.decide(place("d", "ruled", prefer="ruled-2"))
    opened.decide(place("calm-too", "weighed", profile="quiet"))
    assert opened.nodes_of("ours") == ["tenant-2"]
    assert opened.nodes_of("theirs") == ["tenant-1"]
    assert opened.nodes_of("b") == opened.nodes_of("c") != opened.nodes_of("d")
    assert opened.nodes_of("calm-too") == ["weighed-2"]


def test_the_same_spec_is_no_change(opened):
    [before] = opened.daemon.ask("query.workloads", workload="web")["workloads"]
    request = {"type": "workload.place", "id": "web-again", "workload": "web"}
    request |= {"labels": before["labels"], "priority": 3, "if_generation": before["generation"]}
    decision = opened.decide(request | before["spec"])
    assert (decision["outcome"], decision["moves"]) == ("placed", [])
    assert decision["placements"] == cut_to(decision["placements"], before["placements"])


def test_old_and_new_records_side_by_side_load_as_the_same_cell(opened):
    opened.cell.register(opened.daemon, node("late-1", {"gpu": 2}, metrics={"load1": 1}))
    opened.decide(place("late", "late", needs={"gpu": 1}))
    opened.decide(place("later", "late", needs={"gpu": 2}, wait_s=3600))
    opened.decide(command("node.uncordon", node="closed-1"))
    old = opened.daemon
    new = opened.cell.start(token=saved.TOKEN, checkpoint_s=0.1).wait_for_role("standby")
    wait_until(lambda: opened.ask_all(new) == opened.ask_all(old), "the standby to agree")
    before = opened.ask_all(old)
    assert old.terminate() == 0
    opened.daemon = new.wait_for_role("leader")
    assert fleet_and_placements(opened.ask_all(new)) == fleet_and_placements(before)
    assert not opened.cell.outputs("dead-letters")
