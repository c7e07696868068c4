import pytest

from placerd.core.exchange import Stats, ZoneStats
from placerd.service.telemetry.gauges import Gauges
from placerd.service.telemetry.metrics import Metrics
from placerd.service.telemetry.status import Status


def test_small_zones_beyond_the_cap_are_summed_as_other():
    status = Status(60)
    status.become("leader")
    gauges = Gauges(status, most_zones=2)
    sizes = {"a": 1, "b": 9, None: 5, "c": 2, "other": 3}
    zones = {name: ZoneStats(nodes=size) for name, size in sizes.items()}
    gauges.stats = Stats({}, zones, {}, 0, 0, 0)
    [family] = [each for each in gauges.collect() if each.name == "placerd_zone_nodes"]
    by_zone = {each.labels["zone"]: each.value for each in family.samples}
    assert by_zone == {"b": 9, "none": 5, "other": 6}


def test_a_plugins_calls_and_exceptions_are_counted_under_its_name():
    metrics = Metrics()
    with metrics.watch_plugin("mine"):
        pass
    with pytest.raises(KeyError), metrics.watch_plugin("mine"):
        raise KeyError
    value = metrics.registry.get_sample_value
    assert value("placerd_plugin_duration_seconds_count", {"plugin": "mine"}) == 2
    assert value("placerd_plugin_errors_total", {"plugin": "mine"}) == 1


def test_only_a_stuck_main_loop_is_not_alive():
    status = Status(stuck_after_s=3600)
    status.report("redis", "down")
    assert (status.alive, status.ready) == (True, False)
    assert not Status(stuck_after_s=0).alive
