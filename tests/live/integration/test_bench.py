"""The benchmark runs and its audit can fail. Nothing here judges a speed."""

import orjson
import pytest

from placerd.bench import shapes
from placerd.bench.audit import Audit, AuditFailed
from placerd.bench.scenarios import Run
from placerd.bench.suite import SCENARIOS, rows


@pytest.mark.parametrize(
    ("scenario", "figures"),
    [
        ("mixes", 7),
        ("fullness", 2),
        ("lookups", 1),
        ("takeover", 3),
        ("reports", 1),
        ("assignments", 3),
        ("rollouts", 4),
    ],
)
async def test_a_scenario_passes_its_audit_and_has_its_figures(servers, scenario, figures):
    measured = await SCENARIOS[scenario](Run(servers.kafka_server, nodes=45, say=print))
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
