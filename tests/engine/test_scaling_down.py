"""A scale-down moves nothing if some choice of removals keeps the spreads."""

import pytest

from tests.engine.lifecycle import fleet
from tests.support.scenario import nodes_of


@pytest.mark.parametrize("labels", [{}, {"app": "job"}], ids=str)
def test_it_leaves_the_domain_that_other_workloads_overfill(labels):
    sim = fleet("a1", "b1", "c1")
    sim.place("job", replicas=3, labels={"app": "job"}, target="a1")
    assert nodes_of(sim.place("web", replicas=2, labels=labels, prefer="a1")) == ["a1", "b1"]
    spread = [{"topology": "node", "selector": {"app": "job"}}]
    decision = sim.place("web", labels=labels, spread=spread)
    assert (nodes_of(decision), decision["moves"]) == (["b1"], [])
