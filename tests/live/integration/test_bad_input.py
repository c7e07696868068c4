"""The worst events, accepted and refused, neither stop the daemon nor block its outbox."""

from tests.support import heartbeat, place
from tests.support.waiting import wait_until
from tests.tools.fuzz import extremes

KAFKA_DEFAULT_BYTES = 1 << 20


def test_the_next_request_is_answered_after_the_worst_events(cell):
    leader = cell.start_leader()
    long_name = "n" * 253
    cell.register(leader, heartbeat("a"), heartbeat(long_name))
    cell.send("heartbeats", extremes.beat("down", ready=False, labels=extremes.widest_labels()))
    refused = [*extremes.MALFORMED, b"\x01" * 2_000_000, b""]
    cell.send("control", *refused)
    cell.send("requests", b"{", key=b"\xff" * 2_000_000)
    cell.send("requests", b"{", headers={"traceparent": b"t" * 2_000_000})

    largest = place("largest", cpu=0, replicas=2880, target=long_name, data="x" * 16_000)
    assert len(cell.decide(largest)["placements"]) == 2880
    too_large = place("too-large", cpu=0, replicas=10_000, target=long_name, explain=1000)
    assert cell.decide(too_large)["outcome"] == "rejected"
    waits = extremes.place(id="waits", wait_s=10**9, nodes=[], exclude=[long_name] * 4090)
    cell.send("requests", waits)
    assert cell.answer("waits")["outcome"] == "waiting"

    assert cell.decide(place("next"))["outcome"] == "placed"
    assert len(cell.wait_for_outputs("dead-letters", len(refused) + 2)) == len(refused) + 2
    wait_until(lambda: any(r.get("node") == "down" for r in cell.outputs("risks")), "the risk")
    for topic in ("decisions", "risks", "dead-letters"):
        for message in cell.messages(topic):
            assert len(message.key() or b"") + len(message.value()) < KAFKA_DEFAULT_BYTES

    leader.terminate()
    successor = cell.start_leader()
    assert cell.decide(place("after"))["outcome"] == "placed"
    assert successor.ask("query.workloads", workload="w")["waiting"][0]["request"] == "waits"
