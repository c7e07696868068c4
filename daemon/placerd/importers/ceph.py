"""cephadm's host specs and service specs. docs/migrating.md has the mapping."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from placerd.importers.common import (
    Skip,
    Source,
    as_flag,
    as_text,
    checked,
    disputed_keys,
    located,
    lost_value,
    refuse_misspelling,
    refuse_run_together,
)
from placerd.model import limits
from placerd.model.errors import Invalid, nearest, shown
from placerd.model.patterns import regex_matcher
from placerd.model.values import Json

_IDENTIFYING_KEYS = ("service_type", "service_name", "hostname")
_HOST_KEYS = ("service_type", "hostname", "addr", "labels", "location", "status")
_SERVICE_KEYS = (
    "service_type",
    "service_id",
    "service_name",
    "placement",
    "unmanaged",
    "preview_only",
)
_PLACEMENT_KEYS = ("hosts", "label", "host_pattern", "count", "count_per_host")
_DEFAULT_PLACEMENTS: dict[str, Json] = {
    kind: placement
    for placement, kinds in (
        ({"count": 5}, "mon"),
        ({"count": 2}, "mgr mds rgw ingress rbd-mirror"),
        ({"count": 1}, "iscsi nvmeof nfs container cephfs-mirror snmp-gateway elasticsearch"),
        ({"count": 1}, "grafana alertmanager prometheus loki jaeger-collector jaeger-query"),
        ({"host_pattern": "*"}, "node-exporter ceph-exporter promtail crash jaeger-agent"),
    )
    for kind in kinds.split()
}
# A cluster has one service of each other known type, and cephadm ignores its id.
_ONE_OF_A_KIND = {*_DEFAULT_PLACEMENTS, "agent", "node-proxy", "jaeger-tracing"} - {
    *("mds", "rgw", "ingress", "iscsi", "nvmeof", "nfs", "container")
}


class _LeftOut(Exception):
    """Why a whole service is not carried over."""


def convert(sources: Sequence[Source], skip: Skip) -> Iterable[Json]:
    """Hosts come first, so that every service is placed on the whole cluster."""
    found: dict[str, dict[str, list[Json]]] = {"host": {}, "service": {}}
    for source in sources:
        for line, document in source.documents():
            for given in document if isinstance(document, list) else [document]:
                with located(source.name, line):
                    spec = _spelled_out(given)
                    kind, name = _identity(spec)
                    where = f"{source.name}:{line}: {kind} {shown(name)}"
                    if name in found[kind]:
                        skip(f"{where}: its earlier spec, which this one replaces")
                    for loss in _lost_values(given):
                        skip(f"{where}: {loss}")
                    found[kind][name] = _events(kind, name, spec, where, skip)
    events = [event for named in found.values() for of_one in named.values() for event in of_one]
    if found["host"]:
        _name_absent_labels(events, skip)
    return events


def _name_absent_labels(events: list[Json], skip: Skip) -> None:
    heartbeats = (event for event in events if event["type"] == "node.heartbeat")
    present = {label for heartbeat in heartbeats for label in heartbeat["labels"]}
    for event in events:
        for label in event.get("selector", {}).keys() - present:
            cause = f"no imported host has the label {shown(label)}"
            skip(f"service {shown(event['workload'])}: its daemons, as {cause}")


def _spelled_out(given: Any) -> Json:
    """With the short and old forms that cephadm takes written in full."""
    if not isinstance(given, dict) or not any(map(given.get, _IDENTIFYING_KEYS)):
        raise Invalid(f"expected a spec with a service_type or a hostname, not {shown(given)}")
    for key in _IDENTIFYING_KEYS:
        refuse_run_together(given, key, "service_id", *_IDENTIFYING_KEYS)
    inner = given["spec"] if isinstance(given.get("spec"), dict) else {}
    spec: Json = given | {key: inner[key] for key in ("service_id", "unmanaged") if key in inner}
    site = [_word(given | inner, key) for key in ("rgw_realm", "rgw_zone")]
    named_kind, _, named_id = _word(spec, "service_name").partition(".")
    kind = spec["service_type"] = (_word(spec, "service_type") or named_kind or "host").lower()
    if kind == "rgw" and all(site):
        named_id = named_id or ".".join(site)
    if kind != "host":
        spec["service_id"] = "" if kind in _ONE_OF_A_KIND else _word(spec, "service_id") or named_id
    if kind == "osd" and "host_pattern" in spec and "placement" not in spec:
        spec["placement"] = {"host_pattern": spec.pop("host_pattern")}
    if not isinstance(spec.get("labels"), list | dict | None):
        spec["labels"] = [spec["labels"]]
    return spec


def _identity(spec: Json) -> tuple[str, str]:
    kind = spec["service_type"]
    if not re.fullmatch(r"[a-z0-9-]+", kind):
        raise Invalid(f"must be ASCII letters, digits and -, not {shown(kind)}", "service_type")
    if kind == "host" or "hostname" in spec:
        if kind != "host" or not spec.get("hostname"):
            raise Invalid("a host spec has `service_type: host` and a hostname")
        return "host", _word(spec, "hostname")
    return "service", f"{kind}.{spec['service_id']}" if spec["service_id"] else kind


def _lost_values(given: Json) -> Iterator[str]:
    for part in (given, given.get("placement"), given.get("location")):
        yield from map(lost_value, disputed_keys(part))


def _events(kind: str, name: str, spec: Json, where: str, skip: Skip) -> list[Json]:
    read = _host if kind == "host" else _service
    try:
        return [checked(event) for event in read(name, spec, lambda it: skip(f"{where}: {it}"))]
    except _LeftOut as reason:
        skip(f"{where}: all of it, as {reason}")
        return []
    except Invalid as error:
        raise Invalid(f"{kind} {shown(name)}: {error}") from None


def _host(name: str, spec: Json, skip: Skip) -> Iterator[Json]:
    _name_other_keys(spec, _HOST_KEYS, skip)
    labels = {as_text(label, "labels").strip(): "" for label in _list(spec, "labels")}
    location = _mapping(spec, "location")
    for bucket in sorted(location.keys() & labels.keys()):
        skip(f"location.{bucket}, as a label has that name")
    labels = {bucket: _word(location, bucket) for bucket in location} | labels
    heartbeat: Json = {"type": "node.heartbeat", "node": name, "labels": labels}
    if address := _word(spec, "addr"):
        heartbeat["facts"] = {"addr": address}
    status = _word(spec, "status").lower()
    if status == "offline":
        heartbeat["ready"] = False
    elif status not in ("", "maintenance"):
        skip(f"status {shown(status)}")
    yield heartbeat
    if status == "maintenance" or "_no_schedule" in labels:
        yield {"type": "node.cordon", "node": name}


def _service(name: str, spec: Json, skip: Skip) -> Iterator[Json]:
    kind = spec["service_type"]
    for key in ("unmanaged", "preview_only"):
        if as_flag(spec.get(key), key):
            raise _LeftOut(f"it is {key}")
    _name_other_keys(spec, _SERVICE_KEYS, skip)
    placement = _placement(spec, skip) or _DEFAULT_PLACEMENTS.get(kind)
    if not placement:
        raise _LeftOut("it has no placement")
    request = {"type": "workload.place", "workload": name, "labels": {"service_type": kind}}
    yield request | _selection(placement, skip) | _replicas(placement)
    if kind == "osd":
        skip("one daemon for each drive; a replica stands for all of a host's")


def _name_other_keys(spec: Json, known: Collection[str], skip: Skip) -> None:
    """They configure the daemon, and may hold secrets, so they stay out of the events."""
    others = [key for key in spec if key not in (*known, "count")]
    if "count" in spec:
        skip("count, which cephadm too ignores outside a service's `placement`")
    for key in others:
        refuse_misspelling(key, known)
        if key in _PLACEMENT_KEYS:
            raise Invalid("belongs under a service's `placement`", key)
    if others:
        skip(", ".join(others))


def _placement(spec: Json, skip: Skip) -> Json:
    placement = _mapping(spec, "placement")
    _refuse_other_keys(placement, _PLACEMENT_KEYS, "placement")
    empty = [key for key, value in placement.items() if value in (None, "", [])]
    for key in empty:
        skip(f"placement.{key}, as it is empty")
    return {key: value for key, value in placement.items() if key not in empty}


def _selection(placement: Json, skip: Skip) -> Json:
    selection: Json = {}
    if hosts := _list(placement, "hosts"):
        selection["nodes"] = list(dict.fromkeys(_host_name(host, skip) for host in hosts))
    if "label" in placement:
        selection["selector"] = {_word(placement, "label"): ""}
    if "host_pattern" in placement:
        selection |= _pattern(placement["host_pattern"])
    return selection


def _host_name(host: Any, skip: Skip) -> str:
    """An entry is `host[:network][=name]`, or a mapping of those three."""
    if isinstance(host, dict):
        _refuse_other_keys(host, ("hostname", "network", "name"), "hosts")
        name, has_more = _word(host, "hostname"), bool(host.get("network") or host.get("name"))
    else:
        name, *rest = re.split("[:=]", as_text(host, "hosts").strip(), maxsplit=1)
        has_more = bool(rest)
    if not re.fullmatch(r"[^\s,;*?]+", name):
        raise Invalid(f"expected one host's name in each entry, not {shown(host)}", "hosts")
    if has_more:
        skip(f"the network or daemon name on {shown(name)}")
    return name


def _pattern(value: Any) -> Json:
    given = value if isinstance(value, dict) else {"pattern": value}
    _refuse_other_keys(given, ("pattern", "pattern_type"), "host_pattern")
    pattern, kind = _word(given, "pattern"), _word(given, "pattern_type").lower() or "fnmatch"
    if kind not in ("fnmatch", "regex"):
        raise Invalid(f"must be fnmatch or regex, not {shown(kind)}", "pattern_type")
    if not pattern or pattern.startswith("regex:"):
        raise Invalid("must be a glob, or a `pattern` with `pattern_type: regex`", "host_pattern")
    return {"pattern": pattern} if kind == "fnmatch" else {"regex": _anchored_at_start(pattern)}


def _anchored_at_start(regex: str) -> str:
    """cephadm matches the start of a name with Python's `re`, and placerd all of it with RE2."""
    regex = re.sub(r"(?<!\\)\{,(\d*)\}", r"{0,\1}", regex)  # RE2 would take {,2} literally
    try:
        regex_matcher(regex)
    except Invalid as error:
        raise _LeftOut(f"its host_pattern {error}") from None
    return f"(?:{regex}).*"


def _replicas(placement: Json) -> Json:
    if "count" in placement and "count_per_host" in placement:
        raise Invalid("cannot be combined with count_per_host", "count")
    if "count" in placement:
        one_a_host = [{"topology": "node", "max": 1}]
        return {"replicas": _count(placement, "count"), "min_replicas": 1, "spread": one_a_host}
    if "count_per_host" in placement:
        return {"replicas": "all", "per_node": _count(placement, "count_per_host")}
    return {"replicas": "all"}


def _count(placement: Json, key: str) -> int:
    text = _word(placement, key).removesuffix(".0")
    if not re.fullmatch(r"[1-9][0-9]{0,8}", text) or int(text) > limits.REPLICAS:
        problem = f"must be a whole number from 1 to {limits.REPLICAS:,}, not {shown(text)}"
        raise Invalid(problem, key)
    return int(text)


def _refuse_other_keys(given: Json, known: Collection[str], field: str) -> None:
    for key in given:
        if key not in known:
            raise Invalid(f"unknown {shown(key)}; the nearest is {nearest(key, known)!r}", field)


def _word(given: Json, key: str) -> str:
    return "" if given.get(key) is None else as_text(given[key], key).strip()


def _list(given: Json, key: str) -> list[Any]:
    if not isinstance(value := given.get(key), list | None):
        raise Invalid(f"must be a list, not {shown(value)}", key)
    return value or []


def _mapping(given: Json, key: str) -> Json:
    if not isinstance(value := given.get(key), dict | None):
        raise Invalid(f"must be a mapping, not {shown(value)}", key)
    return value or {}
