import json

import pytest

from placerd.importers import ceph
from placerd.importers.common import ImportFailed
from tests.offline.importers.importing import SAMPLES, Imported

HOSTS = """\
- {hostname: a1, labels: [mon]}
- {hostname: a10, labels: [mon, no]}
- {hostname: b1, labels: [mon, 1.10]}
- {hostname: ba1}
---
"""


def service(placement, hosts=HOSTS):
    return Imported(ceph, f"{hosts}service_type: mgr\nplacement: {placement}\n")


def test_the_sample_is_placed_though_its_hosts_come_last():
    cluster = Imported(ceph, (SAMPLES / "cluster.yaml").read_text())
    assert cluster.nodes_of("mon") == cluster.nodes_of("mgr") == ["store-1", "store-2"]
    assert cluster.nodes_of("rgw.shop") == ["edge-1", "edge-1"]
    assert cluster.events[0]["labels"] == {"mon": "", "_admin": "", "rack": "r1"}
    assert cluster.skipped == ["file:6: service 'rgw.shop': spec"]


@pytest.mark.parametrize(
    ("placement", "nodes"),
    [
        ("{hosts: [a1, 'b1:192.0.2.0/24=x', {hostname: ba1}]}", "a1 b1 ba1"),
        ("{label: mon}", "a1 a10 b1"),
        ("{label: no}", "a10"),
        ("{label: 1.10}", "b1"),
        ("{host_pattern: a1}", "a1"),
        ("{host_pattern: '*'}", "a1 a10 b1 ba1"),
        ("{host_pattern: {pattern: '[ab]1', pattern_type: fnmatch}}", "a1 b1"),
        ("{host_pattern: {pattern: a1, pattern_type: regex}}", "a1 a10"),
        ("{host_pattern: {pattern: 'a1|ba', pattern_type: regex}}", "a1 a10 ba1"),
        ("{host_pattern: {pattern: '(?i)^A1$', pattern_type: Regex}}", "a1"),
        ("{host_pattern: {pattern: 'b{,1}a1$', pattern_type: regex}}", "a1 ba1"),
        ("{label: mon, host_pattern: 'b*'}", "b1"),
        ("{hosts: [a1, b1], count_per_host: 2}", "a1 a1 b1 b1"),
        ("{label: mon, count: 5}", "a1 a10 b1"),
        ("{label: absent, count: 1}", ""),
    ],
)
def test_daemons_land_on_the_hosts_that_match(placement, nodes):
    assert service(placement).nodes_of("mgr") == nodes.split()


@pytest.mark.parametrize(("placement", "count"), [("{count: 3}", 3), ("{count: 3.0}", 3), ("", 2)])
def test_a_count_or_the_default_one_takes_that_many_hosts(placement, count):
    nodes = service(placement).nodes_of("mgr")
    assert len(nodes) == len(set(nodes)) == count


@pytest.mark.parametrize("placement", ["{label: mon}", "{label: mon, count: 4}"])
def test_a_service_grows_onto_a_new_host(placement):
    cluster = service(placement)
    cluster.send({"type": "node.heartbeat", "node": "c", "labels": {"mon": ""}})
    assert cluster.nodes_of("mgr") == ["a1", "a10", "b1", "c"]


def test_hosts_out_of_service_take_nothing():
    hosts = [
        {"hostname": "a", "labels": [], "status": ""},
        {"hostname": "b", "labels": ["_no_schedule"]},
        {"hostname": "c", "status": "maintenance"},
        {"hostname": "d", "status": "Offline"},
    ]
    text = json.dumps(hosts) + json.dumps({"service_type": "crash"})
    assert Imported(ceph, text).nodes_of("crash") == ["a"]


@pytest.mark.parametrize(
    ("text", "message", "events"),
    [
        ("{service_type: mon, unmanaged: True}", "all of it, as it is unmanaged", 0),
        ("{service_type: mon, placement: {label: , count: 3}}", "label, as it is empty", 1),
        ("[{hostname: a}, {service_type: mon, placement: {label: m}}]", "has the label 'm'", 2),
        ("{service_type: mon, count: 3}", "count, which cephadm too ignores", 1),
        ("{service_type: mon, spec: {unmanaged: true}}", "it is unmanaged", 0),
        ("{service_type: mon, placement: {count: 1, count: 2}}", "earlier value of 'count'", 1),
        ("{service_type: osd}", "it has no placement", 0),
        ("{service_type: osd, placement: {label: osd}}", "each drive", 1),
        ("{service_type: mon, placement: {hosts: [a=b]}}", "daemon name on 'a'", 1),
        ("{service_type: grafana, spec: {password: hunter2}}", ": spec", 1),
        ("[{service_type: mon}, {service_type: mon}]", "its earlier spec", 1),
        ("{hostname: a, labels: [rack], location: {rack: r}}", "location.rack", 1),
        (
            "{service_type: mon, placement: {host_pattern: {pattern: (?!a), pattern_type: regex}}}",
            "not an RE2",
            0,
        ),
    ],
)
def test_what_is_left_out_is_named(text, message, events):
    cluster = Imported(ceph, text)
    [skipped] = cluster.skipped
    assert message in skipped
    assert len(cluster.events) == events
    assert "hunter2" not in str((cluster.events, skipped))


@pytest.mark.parametrize(
    ("placement", "message"),
    [
        ("{count: 2, count_per_host: 2}", "cannot be combined"),
        ("{count: 0}", "count: must be a whole number"),
        ("{count: true}", "count: must be a whole number"),
        ("{count: 010}", "count: must be a whole number"),
        ("{count-per-host: 2}", "the nearest is 'count_per_host'"),
        ("{hosts: a1 b1}", "hosts: must be a list"),
        ("{hosts: [a1 b1]}", "one host's name"),
        ("{label: [mon]}", "label: must be text"),
        ("{host_pattern: 'regex:a'}", "pattern_type: regex"),
        ("label:mon", "must be a mapping"),
        ("\nlabel: mon", "label: belongs under"),
        ("\nplacment: {count: 3}", "the nearest is 'placement'"),
    ],
)
def test_a_mistake_names_its_spec(placement, message):
    with pytest.raises(ImportFailed, match=f"^file:6: service 'mgr': .*{message}"):
        service(placement)


@pytest.mark.parametrize("kind", ["mon.", "rgw.shop", "\uff4don"])
def test_a_mistyped_service_type_is_refused(kind):
    with pytest.raises(ImportFailed, match="service_type: must be ASCII"):
        Imported(ceph, f"service_type: {kind}")


@pytest.mark.parametrize(
    ("spec", "name", "replicas"),
    [
        ("service_type: grafana, service_id: main", "grafana", 1),
        ("service_name: mon.a", "mon", 5),
        ("service_name: rgw.eu.shop", "rgw.eu.shop", 2),
        ("service_type: mds, service_id: a, service_name: mds.b", "mds.a", 2),
        ("service_type: nfs, spec: {service_id: 1}", "nfs.1", 1),
        ("service_type: rgw, spec: {rgw_realm: eu, rgw_zone: a}", "rgw.eu.a", 2),
        ("service_type: ingress, service_id: rgw.shop", "ingress.rgw.shop", 2),
        ("service_type: ceph-exporter", "ceph-exporter", "all"),
        ("service_type: osd, service_id: ssd, host_pattern: 'a*'", "osd.ssd", "all"),
        ("service_type: smb, service_id: a, placement: {count: 1}", "smb.a", 1),
    ],
)
def test_a_service_has_the_name_and_count_that_cephadm_gives_it(spec, name, replicas):
    [request] = Imported(ceph, f"{{{spec}}}").events
    assert (request["workload"], request["replicas"]) == (name, replicas)


@pytest.mark.parametrize("key", ["hostname", "service_type"])
def test_two_specs_with_nothing_between_them_are_refused(key):
    with pytest.raises(ImportFailed, match=f"'{key}' is given twice; is a --- or - missing"):
        Imported(ceph, f"{key}: mon\n{key}: mgr")
