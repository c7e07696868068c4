"""placerd.client against a real cell."""

import asyncio
import json
import re
import subprocess
import sys
from contextlib import aclosing

import pytest

from placerd.client import (
    Budget,
    Client,
    Connection,
    Invalid,
    QueryFailed,
    Revision,
    Rollout,
    Timeout,
    answers,
    fields,
)
from placerd.local.server import HOST, free_port
from placerd.model.decode import wire_fields
from placerd.model.events.base import Request
from placerd.model.events.commands import Cordon, Drain, Pool, Profile
from placerd.model.events.reports import Heartbeat
from placerd.model.events.requests import Place
from placerd.model.policy import PolicyChange
from placerd.model.spec import Selection, Spec
from tests.support import LiveCell, heartbeat, place

TRACE = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


@pytest.fixture(scope="module")
def live(servers, tmp_path_factory):
    """Shared, to save start-ups: tests use their own workloads."""
    with LiveCell(servers, tmp_path_factory.mktemp("client")) as cell:
        cell.start_with_two_zones(partitions=3, token="t")
        yield cell


@pytest.fixture
async def client(live):
    kafka = Connection(live.servers.kafka)
    async with Client(kafka, cell=live.name, http=live.daemons[0].address, token="t") as opened:
        yield opened


async def take(stream, count):
    async with asyncio.timeout(60):
        return [await anext(stream) for _ in range(count)]


def test_the_readmes_first_placement_runs_without_numpy_or_the_engine(live, request):
    readme = (request.config.rootpath / "README.md").read_text()
    snippet = re.search(r"## Send your own events.*?```python\n(.*?)```", readme, re.S)[1]
    assert len([line for line in snippet.splitlines() if line]) < 10
    snippet = snippet.replace('"127.0.0.1:9092"', f"{live.servers.kafka!r}, cell={live.name!r}")
    snippet += "import sys; print({'numpy', 'placerd.core', 'placerd.placement'} & {*sys.modules})"
    ran = subprocess.run([sys.executable, "-c", snippet], capture_output=True, timeout=60)
    assert ran.stderr == b""
    assert re.fullmatch(rb"placed \['[\w-]+'\]\nset\(\)\n", ran.stdout)


async def test_each_of_many_events_at_once_gets_its_own_answer_in_order(client):
    sizes = [(f"many-{n % 20}", n // 20) for n in range(200)]
    sent = [place(name, 0, id=f"{name}/{size}", replicas=size) for name, size in sizes]
    got = await asyncio.gather(*map(client.send, sent))
    assert [(each.workload, len(each.placements)) for each in got] == sizes
    seqs = [each.seq for each in got[::20]]
    assert seqs == sorted(seqs)


async def test_an_id_is_safe_to_repeat_even_at_once(client):
    preview, first, again, other = await asyncio.gather(
        client.place("once", id="once", dry_run=True),
        client.place("once", id="once"),
        client.place("once", id="once"),
        client.place("once", id="once", replicas=2),
    )
    assert (preview.type, first.type, first.duplicate) == ("preview", "decision", False)
    assert (again.duplicate, again.placements) == (True, first.placements)
    assert (other.outcome, other.ok) == ("invalid", False)


async def test_every_command_and_report_takes_effect(client):
    await client.heartbeat("c", capacity={"cpu": 1, "memory": "1Gi", "fpga": 1})
    assert (await client.place("fpga", needs={"fpga": 1}, wait_s=60)).nodes == ["c"]
    assert (await client.place("pinned", pin="c")).nodes == ["c"]
    listing = await client.workloads(node="c")
    assert [each.workload for each in listing.workloads] == ["fpga", "pinned"]
    await client.replica_status("c", "fpga", 0, "failed")
    [retry] = await take(client.decisions(after=listing.as_of), 1)
    assert (retry.cause, retry.missing, retry.removed[0].node) == ("retry", 1, "c")

    [move] = (await client.drain("c", dry_run=True)).moves
    assert (move.workload, move.from_node) == ("pinned", "c")
    assert "drain it first" in (await client.remove_node("c")).error
    assert (await client.put_rule("r", "apart", ["x"])).conflicts[0]["code"] == "too_few_workloads"
    for call in (
        client.set_policy(replace_after_s=60, id="policy", timeout_s=60),
        client.cordon("c"),
        client.uncordon("c"),
        client.drain("c", max_moves=1),
        client.rebalance("pinned"),
        client.rebalance_fleet("level", nodes=["c"], max_moves=5, id="levelling"),
        client.cancel_plan(),
        client.release("fpga"),
        client.remove_node("c"),
        client.put_pool("p", nodes=["c"], only_for={"team": "x"}),
        client.delete_pool("p"),
        client.put_rule("r", "node", ["x"], nodes={"a": 1}, strict=True),
        client.delete_rule("r"),
        client.put_profile("f", weighers=[{"name": "headroom"}]),
        client.delete_profile("f"),
    ):
        answer = await call
        assert answer.ok, answer
    progress = await client.plan_progress()
    assert (progress.request, progress.goal, progress.state) == ("levelling", "level", "done")


async def test_a_rollout_is_typed_and_can_be_steered(client):
    async def listed(until):
        async with asyncio.timeout(60):
            while True:
                [found] = (await client.workloads(workload="shop")).workloads
                if until(found):
                    return found

    spec = {"replicas": 2, "labels": {"app": "shop"}, "rollout": {"canary": 1}}
    assert (await client.put_budget("shops", {"app": "shop"}, "50%")).ok
    assert [each["name"] for each in (await client.config()).budgets] == ["shops"]
    first = await client.place("shop", **spec, data="v1", needs={"cpu": "1m"})
    for number, node in enumerate(first.nodes):
        await client.replica_status(node, "shop", number, "started")
    await listed(lambda shop: shop.available == 2)

    second = await client.place("shop", **spec, data="v2", actor="ann", reason="new")
    assert (second.revision, second.actor, second.reason) == (2, "ann", "new")
    runs = [Revision(data="v2"), Revision(needs={"cpu": 0.001}, data="v1")]
    assert [*map(second.to_run, second.placements)] == runs
    await client.replica_status(second.nodes[0], "shop", 0, "unhealthy", message="503")
    shop = await listed(lambda shop: shop.placements[0].state == "unhealthy")
    assert [*map(shop.to_run, shop.placements)] == runs
    assert (shop.placements[0].message, shop.available, shop.reverts_to) == ("503", 1, 1)
    assert shop.rollout == Rollout(state="paused", updated=1, replicas=2)
    assert shop.budgets == (Budget(name="shops", max_unavailable=1, unavailable=1),)
    assert "shops" in (await client.move("shop", 1, to=second.nodes[0])).error

    assert (await client.promote("shop")).ok
    before = (await client.workloads()).as_of
    assert (await client.revert("shop", id="undo", actor="bob")).actor == "bob"
    [step] = await take(client.decisions(after=before), 1)
    assert (step.caused_by, step.actor, step.revision) == ("undo", "bob", 1)
    assert (await client.restart("shop")).ok
    assert len((await client.scale("shop", 1)).placements) == 1
    assert (await client.delete_budget("shops")).ok
    assert (await client.release("shop")).ok


async def test_a_pinned_workload_is_stopped_in_place_and_grows_on_control(client):
    await client.heartbeat("disks", labels={"rack": "r9"}, capacity={"tape": 1})
    assert (await client.place("tape", needs={"tape": 1}, wait_s=60)).ok
    assert (await client.release("tape")).ok
    assert (await client.place("local", pin="disks")).ok
    assert not (await client.scale("local", 2)).ok
    assert (await client.scale("local", 2, control=True)).nodes == ["disks", "disks"]
    rack = {"selector": {"rack": "r9"}}
    plan = await client.drain(**rack, in_place=True, dry_run=True)
    assert (plan.nodes, [each.workload for each in plan.stopped]) == (("disks",), ["local"] * 2)
    assert (await client.drain(**rack, in_place=True, force=True)).ok
    async with aclosing(client.decisions(after=plan.seq)) as stream:
        [stop] = await take(stream, 1)
    assert stop.placements[0].stopped
    assert (await client.release("local")).ok
    assert (await client.remove_node("disks", retire=True)).ok


async def test_a_traceparent_comes_back_on_every_kind_of_answer(client):
    traced = {"traceparent": TRACE}
    got = await asyncio.gather(
        client.place("traced", **traced),
        client.place("traced-wait", needs={"gpu": 1}, wait_s=0.01, **traced),
        client.place("traced-typo", replica=1, **traced),
        client.uncordon("a", **traced),
    )
    assert [each.outcome for each in got] == ["placed", "rejected", "invalid", "applied"]
    assert got[1].cause == "wait"
    assert {each.traceparent for each in got} == {TRACE}
    assert (await client.release("traced")).traceparent is None


async def test_a_client_that_fell_idle_listens_again(client, monkeypatch):
    monkeypatch.setattr(answers, "IDLE_S", 0)
    await client.release("idle")
    await asyncio.wait_for(client._answers._worker.task, 60)
    assert (await client.release("idle")).ok


@pytest.mark.parametrize(
    ("event", "message"),
    [
        (heartbeat("a", "lots"), "capacity.cpu"),
        (place("web", id=7), "id: must be"),
        (place("web", data="x" * (1 << 20)), "1 MiB"),
        (place("web", data=object()), "JSON"),
    ],
)
async def test_what_could_never_be_answered_is_refused_at_once(client, event, message):
    with pytest.raises(Invalid, match=message):
        await client.send(event)


async def test_a_refused_question_names_the_cause(client):
    with pytest.raises(QueryFailed, match=r"400.*query\.nodes"):
        await client.query({"type": "query.node"})


async def test_a_timeout_says_whether_kafka_has_the_request(cell):
    async with Client(cell.servers.kafka, cell=cell.name, timeout_s=0.4) as client:
        with pytest.raises(Timeout, match=r"never sent.*no topic") as unsent:
            await client.place("never")
        assert unsent.value.accepted is False
        await asyncio.to_thread(cell.create_topics)
        accepted = None
        while not accepted:  # a slow machine may need several tries to connect
            with pytest.raises(Timeout, match="id='mine'") as unanswered:
                await client.place("web", replicas=0, id="mine")
            accepted = unanswered.value.accepted
        cell.start()
        answer = await client.place("web", replicas=0, id=unanswered.value.id, timeout_s=60)
    assert (answer.request, answer.outcome) == ("mine", "placed")
    assert {each["workload"] for each in cell.outputs("decisions")} <= {"web"}


async def test_leaving_the_client_ends_the_calls_in_flight():
    async with Client(f"{HOST}:{free_port()}") as client:
        call = asyncio.create_task(client.place("web"))
        await asyncio.sleep(0)
    with pytest.raises(RuntimeError, match="closed"):
        await call


def output(seq, name, **more):
    body = {"type": "decision", "seq": seq, "time": "", "workload": name, "request": None}
    return body | {"cause": "request", "outcome": "placed"} | more


async def test_following_starts_far_enough_back_and_drops_repeats(cell):
    await asyncio.to_thread(cell.create_topics, 2)
    history = [output(seq, f"w{seq % 7}") for seq in range(1, 1001)]
    noise = [output(1001, "w0", type="preview"), output(1002, "w0", duplicate=True), b"junk"]
    cell.send("decisions", *history, *history[900:], *noise)
    async with Client(cell.servers.kafka, cell=cell.name) as client:
        stream = client.decisions(after=700)
        assert sorted(each.seq for each in await take(stream, 300)) == list(range(701, 1001))
        cell.send("decisions", *(output(1003 + n, f"w{n}") for n in range(7)))
        assert sorted(each.seq for each in await take(stream, 7)) == list(range(1003, 1010))


async def test_risks_start_with_what_is_firing_and_go_on_with_changes(cell):
    def publish(seq, key, state):
        risk = {"type": "risk", "seq": seq, "key": key, "state": state, "labels": {}}
        risk |= dict.fromkeys(["kind", "level", "message", "since", "time"], "")
        cell.send("risks", json.dumps(risk), key=key)

    await asyncio.to_thread(cell.create_topics)
    for each in [(1, "old", "firing"), (2, "old", "resolved"), (3, "now", "firing")]:
        publish(*each)
    publish(1, "old", "firing")
    cell.send("risks", None, key="old")
    async with Client(cell.servers.kafka, cell=cell.name) as client:
        stream = client.risks()
        assert [each.key for each in await take(stream, 1)] == ["now"]
        publish(4, "now", "resolved")
        assert [each.state for each in await take(stream, 1)] == ["resolved"]


async def test_a_real_risk_is_typed(client):
    await client.place("huddled", replicas=2, pin="a", labels={"team": "shop"})
    async with asyncio.timeout(60), aclosing(client.risks()) as risks:
        risk = await anext(each async for each in risks if each.workload == "huddled")
    assert (risk.kind, risk.zone, risk.labels) == ("replicas_one_zone", "a", {"team": "shop"})


@pytest.mark.parametrize(
    ("keywords", "models"),
    [
        (fields.Place, [Place, Spec]),
        (fields.Cordon, [Cordon, Selection]),
        (fields.Drain, [Drain, Selection]),
        (fields.Heartbeat, [Heartbeat]),
        (fields.Pool, [Pool, Selection]),
        (fields.Profile, [Profile]),
        (fields.Policy, [Request, PolicyChange]),
    ],
)
def test_the_typed_keywords_are_the_events_fields(keywords, models):
    on_the_wire = set().union(*map(wire_fields, models)) - {"workload", "node", "name"}
    on_the_wire.discard("changes_only")  # it has an overload of its own
    assert keywords.__optional_keys__ - fields.Call.__optional_keys__ == on_the_wire
