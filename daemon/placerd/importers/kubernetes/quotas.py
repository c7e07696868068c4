"""ResourceQuotas as quotas over their namespaces."""

from collections.abc import Iterator

from placerd.importers.common import checked
from placerd.importers.kubernetes import resources
from placerd.importers.kubernetes.constraints import NAMESPACE
from placerd.importers.kubernetes.fields import Note, Quantities
from placerd.importers.kubernetes.objects import ResourceQuota
from placerd.importers.kubernetes.reading import Found
from placerd.model.errors import shown
from placerd.model.values import Json

_SHORT_FOR_REQUESTS = ("cpu", "memory", "ephemeral-storage")


def quotas_of(every: list[Found[ResourceQuota]]) -> Iterator[Json]:
    for found in every:
        quota, note = found.object, found.origin.note
        if quota.spec.scopes or quota.spec.scope_selector:
            note("a quota with scopes, which covers only some pods of its namespace")
        elif limit := resources.amounts(_limit(quota.spec.hard, note), note):
            name = f"{quota.namespace}/{quota.metadata.name}"
            event = {"type": "quota.put", "name": name, "selector": {NAMESPACE: quota.namespace}}
            with found.origin.leaving_out("the quota"):
                yield checked(event | {"limit": limit})


def _limit(hard: Quantities, note: Note) -> Quantities:
    limit: Quantities = {}
    for key, most in hard.items():
        if name := _resource(key):
            limit[name] = min(most, limit.get(name, most))
        else:
            note(f"its cap on {shown(key)}; only what pods request, and their number, is counted")
    return limit


def _resource(key: str) -> str | None:
    if key in ("pods", "count/pods"):
        return "replicas"
    if key in _SHORT_FOR_REQUESTS or key.startswith("hugepages-"):
        return key
    is_request = key.startswith("requests.") and key != "requests.storage"
    return key.removeprefix("requests.") if is_request else None
