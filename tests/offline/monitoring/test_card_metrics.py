"""The metrics of GPU cards."""

from tests.offline.monitoring.test_change_metrics import gauges_after


def test_cards_are_summed_by_zone_and_none_is_named():
    def node(*cards):
        return {"type": "node.heartbeat", "node": "g", "labels": {"zone": "z"}, "gpus": cards}

    a, b, c, d = ({"name": f"GPU-{letter}", "model": "A100"} for letter in "abcd")
    shown = gauges_after(
        node(a, b, c, d | {"healthy": False}),
        {"type": "workload.place", "workload": "infer", "replicas": 2, "needs": {"gpu": 0.75}},
        node(b, c, d | {"healthy": False}),
    )
    wanted = {"allocatable": 3, "free": 1.25, "stranded": 0.25, "unhealthy": 2}
    assert {name: shown[f"zone_{name}_gpus z"] for name in wanted} == wanted
    assert not any("GPU-" in name or "A100" in name for name in shown)
