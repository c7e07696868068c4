"""Nodes as heartbeats, and their taints as pools."""

import re
from collections.abc import Iterator, Sequence

from placerd.importers.kubernetes.cards import cards_of
from placerd.importers.kubernetes.fields import Note
from placerd.importers.kubernetes.objects import Node, Taint
from placerd.importers.kubernetes.pod_spec import Toleration
from placerd.importers.kubernetes.resources import amounts
from placerd.model.quantities import GPU
from placerd.model.values import Json

_IMPORTED = {"kubernetes/imported": "true"}
_OWN_MEANING = ("node", "provider", "region", "zone")
_CORDON = Taint.model_construct(key="node.kubernetes.io/unschedulable", effect="NoSchedule")
_DOWN = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_STATE_KEYS = (_CORDON.key, *_DOWN)

BASE_POOL = {
    "type": "pool.put",
    "name": "kubernetes",
    "selector": _IMPORTED,
    "policy": {"min_free_disk_percent": 0},  # allocatable already leaves out the kubelet's reserve
}


def label_key(key: str) -> str:
    """A node label's name here. Those that mean something to placerd are moved aside."""
    return f"kubernetes/{key}" if key in _OWN_MEANING else key


def heartbeat(node: Node, note: Note) -> Json:
    for taint in node.spec.taints:
        if taint.effect == "PreferNoSchedule":
            note(f"the taint {taint}, as a pool cannot merely discourage")
    own = {label_key(key): value for key, value in sorted(node.metadata.labels.items())}
    taints = {f"taint/{taint}": "true" for taint in reserving_taints(node)}
    capacity = amounts(node.status.offered, note)
    cards = cards_of(node.metadata.labels, capacity.get(GPU, 0), note)
    return {
        "type": "node.heartbeat",
        "node": node.metadata.name,
        "ready": is_ready(node),
        "labels": failure_domains(node) | own | taints | _IMPORTED,
        "capacity": capacity,
        **({"gpus": cards} if cards else {}),
    }


def failure_domains(node: Node) -> dict[str, str]:
    labels = node.metadata.labels
    scheme, is_url, _ = node.spec.provider_id.partition("://")
    domains = {"provider": labels.get("provider") or (is_url and scheme)}
    for name in ("region", "zone"):
        keys = f"topology.kubernetes.io/{name}", f"failure-domain.beta.kubernetes.io/{name}", name
        domains[name] = next(filter(None, map(labels.get, keys)), "")
    return {name: value for name, value in domains.items() if value}


def is_ready(node: Node) -> bool:
    conditions = node.status.conditions
    is_down = any(c.type == "Ready" and c.status.lower() != "true" for c in conditions)
    return not is_down and not any(taint.key in _DOWN for taint in node.spec.taints)


def is_cordoned(node: Node) -> bool:
    return node.spec.unschedulable or any(taint.key == _CORDON.key for taint in node.spec.taints)


def reserving_taints(node: Node) -> list[Taint]:
    taints = node.spec.taints
    return [t for t in taints if t.effect != "PreferNoSchedule" and t.key not in _STATE_KEYS]


def pool(taint: Taint) -> Json:
    return {
        "type": "pool.put",
        "name": f"taint/{taint}",
        "selector": {f"taint/{taint}": "true"},
        "only_for": {f"tolerates/{taint}": ["true"]},
    }


def toleration_labels(
    tolerations: Sequence[Toleration], known: Sequence[Taint] | None, note: Note
) -> dict[str, str]:
    """The labels that admit a workload to pools. `known` is None in an import without nodes."""
    labels = {}
    for toleration in tolerations:
        if toleration.key in _STATE_KEYS:
            continue
        if toleration.operator in ("Exists", "Gt", "Lt") and known is None:
            what = f"{toleration.key} with a value" if toleration.key else "any key"
            note(f"tolerating {what}; import the Nodes too, so that their taints are known")
        for taint in (*_spelled_out(toleration), *(known or ())):
            if _tolerates(toleration, taint):
                labels[f"tolerates/{taint}"] = "true"
    return labels


def _spelled_out(toleration: Toleration) -> Iterator[Taint]:
    if not toleration.key:
        return
    for effect in ("NoSchedule", "NoExecute"):
        yield Taint.model_construct(key=toleration.key, value=toleration.value, effect=effect)


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    return (
        toleration.key in ("", taint.key)
        and toleration.effect in ("", taint.effect)
        and _takes_value(toleration, taint.value)
    )


def _takes_value(toleration: Toleration, value: str) -> bool:
    if toleration.operator not in ("Gt", "Lt"):
        return toleration.operator == "Exists" or toleration.value == value
    if not (_INTEGER.fullmatch(value) and _INTEGER.fullmatch(toleration.value)):
        return False
    above = int(value) - int(toleration.value)
    return above > 0 if toleration.operator == "Gt" else above < 0


def closed_by(node: Node) -> list[Taint]:
    """The taints that become a cordon or an offline node, which no workload can tolerate."""
    taints = [t for t in node.spec.taints if t.key in _DOWN and t.effect == "NoSchedule"]
    return [*taints, _CORDON] if is_cordoned(node) else taints


def note_idle_tolerations(
    tolerations: Sequence[Toleration], closing: Sequence[Taint], note: Note
) -> None:
    for taint in closing:
        if any(_tolerates(toleration, taint) for toleration in tolerations):
            note(f"tolerating {taint}, as a cordoned or offline node takes nothing new")
