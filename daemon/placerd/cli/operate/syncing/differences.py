"""The fields in which two objects differ in meaning, and not just in spelling."""

from collections.abc import Iterator

from placerd.cli.operate.syncing.objects import Object
from placerd.cli.screen import Json
from placerd.model.decode import PARTS
from placerd.model.events.base import Event
from placerd.model.objects import POLICY
from placerd.model.values import encoded

_NOT_KEPT = {
    "type",
    "wait_s",
    "reserve",
    "explain",
    "if_generation",
    "if_plan",
    "take_over",
    "sync",
}


def differences(now: Object | None, wanted: Object, show_data: bool = False) -> list[Json]:
    """Each has a `field`, and its value `from` and `to` where it has one and that may be shown."""
    old, new = now.text if now else {}, wanted.text
    if wanted.kind is POLICY:  # the keys that it leaves out keep their values
        given = new["policy"]
        return [*_inside("", {key: old["policy"][key] for key in given} if now else {}, given)]
    found: list[Json] = []
    for key in sorted((old.keys() | new.keys()) - _NOT_KEPT - {wanted.kind.named_by}):
        if now and _meaning(now.event, key) == _meaning(wanted.event, key):
            continue
        if now and key == "min_replicas" and _both_ask_for_all(now, wanted):
            continue
        inside = _inside(key, old.get(key), new.get(key))
        found += inside if show_data or key != "data" else map(_hidden, inside)
    return found


def _meaning(event: Event, key: str) -> object:
    holders = [event, *(getattr(event, part) for part in PARTS if hasattr(event, part))]
    return next(getattr(each, key) for each in holders if hasattr(each, key))


def _both_ask_for_all(*both: Object) -> bool:
    counts = [each.text.get("replicas", 1) for each in both]
    return counts == [e.text.get("min_replicas", n) for e, n in zip(both, counts, strict=True)]


def _inside(field: str, old: object, new: object) -> Iterator[Json]:
    if _is_same(field, old, new):
        return
    inner: list[Json] = []
    if isinstance(old, dict | None) and isinstance(new, dict | None):
        before, after = old or {}, new or {}
        for key in sorted(before.keys() | after.keys()):
            inner += _inside(f"{field}.{key}" if field else key, before.get(key), after.get(key))
    ends = {end: value for end, value in (("from", old), ("to", new)) if value is not None}
    yield from inner or [{"field": field, **ends}]


def _is_same(field: str, old: object, new: object) -> bool:
    """An agent may tell 1 from 1.0 and from true, as Python does not."""
    if field.partition(".")[0] == "data":
        return encoded(old, sort_keys=True) == encoded(new, sort_keys=True)
    return old == new


def _hidden(difference: Json) -> Json:
    how = "removed" if "to" not in difference else "changed" if "from" in difference else "added"
    return {"field": difference["field"], "hidden": how}
