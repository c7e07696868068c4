"""What preemption and quotas cost, from topic to topic."""

from statistics import median

from placerd.bench import sharing_shapes as shapes
from placerd.bench.audit import AuditFailed
from placerd.bench.rig import Rig
from placerd.bench.scenarios import Figures, Run, rate_of
from placerd.bench.sharing_audit import SharingAudit


def urgent_requests(nodes: int) -> int:
    """How many one rate is measured over, here and at the peer."""
    return nodes // 5


async def preemption(run: Run) -> Figures:
    """Every request must evict. The victims have nowhere to go, and stay in the queue."""
    async with Rig.open(run.kafka, run.nodes) as rig:
        audit = rig.audit = SharingAudit()
        run.say("filling the fleet with work of low priority")
        await rig.fill(shapes.resident, sum(map(shapes.residents_on, range(run.nodes))))
        run.say("preempting")
        requests = urgent_requests(run.nodes)
        rates = [await rate_of(rig, shapes.urgent, requests) for _ in range(run.rounds)]
        if audit.preemptions != run.rounds * requests:
            raise AuditFailed(f"only {audit.preemptions:,} requests had to evict")
    return {"preempting_per_s": median(rates)}


async def quotas(run: Run) -> Figures:
    """The same requests in two cells, in turns. Half of the tenants soon borrow."""
    async with Rig.open(run.kafka, run.nodes) as rig, Rig.open(run.kafka, run.nodes) as bare:
        run.say(f"the plain rate under {shapes.TENANTS} quotas, and under none")
        audit = rig.audit = SharingAudit()
        cores = 10 * run.nodes
        limit = {"cpu": cores, "memory": f"{4 * cores}Gi", "replicas": cores}
        for tenant in range(shapes.TENANTS):
            guarantee = {"cpu": run.nodes // 100 + 1 if tenant % 2 else cores}
            if (
                await rig.command(**shapes.quota(tenant, limit=limit, guarantee=guarantee))
                != "applied"
            ):
                raise AuditFailed("a quota was refused")
        for each in rig, bare:
            await each.fill(shapes.of_a_tenant, run.requests)
        rounds = [
            [await rate_of(each, shapes.of_a_tenant, run.requests) for each in (rig, bare)]
            for _ in range(2 * run.rounds)
        ]
        for quota in (await rig.daemon.ask(type="query.usage"))["quotas"]:
            if round(1000 * quota["used"].get("cpu", 0)) != audit.used[quota["name"]]:
                raise AuditFailed(f"the quota {quota['name']} has miscounted")
    under_quotas, under_none = map(median, zip(*rounds, strict=True))
    return {"quotas_per_s": under_quotas, "quotas_base_per_s": under_none}
