"""A full fleet, through the typed client."""

from contextlib import aclosing

from placerd.client import Client, Victim


async def test_a_gang_is_queued_behind_evicted_and_completed(cell):
    cell.start_with_two_zones()
    [daemon] = cell.daemons
    cores = daemon.ask("query.nodes")["nodes"][0]["allocatable"]["cpu"]
    team, whole = {"team": "vision"}, {"cpu": cores}
    async with Client(cell.servers.kafka, cell=cell.name, http=daemon.address) as client:
        assert (await client.put_quota("vision", team, limit={"cpu": 2 * cores})).ok
        roles = [{"name": name, "needs": whole, "nodes": [name]} for name in "ab"]
        train = await client.place("train", roles=roles, labels=team, run_s=600)
        assert [(each.role, train.to_run(each).needs) for each in train.placements] == [
            ("a", whole),
            ("b", whole),
        ]
        assert train.run_s == 600
        assert (await client.place("more", needs={"cpu": 1}, labels=team)).quota == "vision"
        usage = await client.usage(by="team")
        assert usage.quotas[0].used == {"cpu": 2 * cores, "replicas": 2}
        assert [(each.value, each.replicas) for each in usage.groups] == [("vision", 2)]

        wait = {"workload": "next", "needs": whole, "nodes": ["a"], "wait_s": 900, "reserve": True}
        await client.send({"type": "workload.place", **wait})
        [waiter] = (await client.queue()).waiting
        [listed] = (await client.workloads(workload="train")).workloads
        assert (waiter.reserved, waiter.starts) == (("a",), listed.expires)
        await client.release("next")

        urgent = await client.place("urgent", needs=whole, nodes=["b"], priority=1, preempt=True)
        assert urgent.victims == (Victim(workload="train", replica=1, node="b"),)
        await client.replica_status("b", "urgent", 0, "completed")
        async with aclosing(client.decisions(after=urgent.seq)) as later:
            ended = await anext(later)
        assert (ended.outcome, ended.cause, ended.request) == ("released", "completed", None)
        assert (ended.ok, ended.placements) == (True, ())
        assert (await client.delete_quota("vision")).ok
