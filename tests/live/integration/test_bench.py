"""The benchmark runs and its audit can fail. Nothing here judges a speed."""

import orjson
import pytest

from placerd.bench import shapes
from placerd.bench.audit import Audit, AuditFailed
from placerd.bench.scenarios import Run
from placerd.bench.sharing_audit import GangAudit, SharingAudit
from placerd.bench.suite import SCENARIOS, rows

OTHERS = {"fullness": 2, "lookups": 1, "takeover": 3, "reports": 1, "assignments": 3}
OTHERS |= {"rollouts": 4, "preemption": 1, "quotas": 1, "queues": 4, "gangs": 2}


@pytest.mark.parametrize(
    ("scenario", "figures"),
    [
        ("mixes", 7),
        *(pytest.param(*each, marks=pytest.mark.instruments) for each in OTHERS.items()),
    ],
)
async def test_a_scenario_passes_its_audit_and_has_its_figures(servers, scenario, figures):
    run = Run(servers.kafka_server, nodes=45, say=print, rounds=2, latency_rounds=1)
    measured = await SCENARIOS[scenario](run)
    assert len(list(rows(measured))) == figures


def audit(jobs, nodes):
    checker = Audit()
    checker.expect(jobs)
    checker.read(
        orjson.dumps(
            {"type": "decision", "seq": seq, "outcome": "placed", "moves": []}
            | {"request": f"place-{job.number}", "workload": f"p{job.number}"}
            | {"placements": [{"node": f"n{node}"}]}
        )
        for seq, (job, node) in enumerate(zip(jobs, nodes, strict=False), 1)
    )
    checker.require_all_answered()


@pytest.mark.parametrize(
    ("jobs", "nodes", "fault"),
    [
        ([shapes.plain(0), shapes.plain(1)], [0], "no answer"),
        ([shapes.plain(0)] * 2, [0, 1], "answered twice"),
        ([shapes.plain(19 + 20 * n) for n in range(17)], [0] * 17, "overbooked"),
        ([shapes.anti(0), shapes.anti(1)], [4, 4], "share a node"),
        ([shapes.spread(0), shapes.spread(1)], [0, shapes.ZONES], "share a zone"),
    ],
)
def test_the_audit_finds_each_broken_promise(jobs, nodes, fault):
    with pytest.raises(AuditFailed, match=fault):
        audit(jobs, nodes)


def decisions(*steps):
    """Each step is a job, its cause, its nodes and its victims."""
    for seq, (job, cause, nodes, victims) in enumerate(steps, 1):
        request = f"place-{job.number}" if cause == "request" else None
        decision = {"type": "decision", "seq": seq, "outcome": "placed", "moves": []}
        decision |= {"request": request, "cause": cause, "workload": f"p{job.number}"}
        decision["placements"] = [{"node": f"n{node}"} for node in nodes]
        listed = {"victims": [{"workload": f"p{each.number}"} for each in victims]}
        yield orjson.dumps(decision | (listed if victims else {}))


LOW = shapes.Job(0, 20_000, 1, "low", priority=1, team="t")
URGENT = shapes.Job(1, 20_000, 1, "urgent", priority=2, preempts=True)


@pytest.mark.parametrize(
    ("job", "victims", "fault"),
    [
        (URGENT._replace(priority=1), [LOW], "no right"),
        (URGENT._replace(millicores=12_000), [LOW], "needlessly"),
        (URGENT, [], "not those that were told"),
        (URGENT._replace(team="t", millicores=20_001), [LOW], "over its limit"),
    ],
)
def test_the_audit_finds_a_wrong_victim_or_a_passed_limit(job, victims, fault):
    checker = SharingAudit()
    checker.limits["t"] = 20_000
    checker.expect([LOW, job])
    steps = (LOW, "request", [0], []), (LOW, "preempted", [], []), (job, "request", [0], victims)
    with pytest.raises(AuditFailed, match=fault):
        checker.read(decisions(*steps))


@pytest.mark.parametrize("nodes", [[0], [0, 2]])
def test_the_audit_finds_a_gang_that_is_short_or_split(nodes):
    checker = GangAudit()
    checker.gangs["p0"] = 2, {0: "r0", 1: "r0", 2: "r1"}
    checker.expect([LOW])
    with pytest.raises(AuditFailed, match="2 replicas in one domain"):
        checker.read(decisions((LOW, "request", nodes, [])))
