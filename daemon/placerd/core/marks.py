"""Which set of files each synced object belongs to, and the digest of its last accepted text.

Marks have a table of their own, so an object that has none costs nothing.
"""

from placerd.core.state import Mark, State
from placerd.model import objects
from placerd.model.events.base import Request, Sync
from placerd.model.events.commands import RulePut
from placerd.model.events.requests import Place
from placerd.model.outputs.answers import Answer, ListedMark, MarksAnswer
from placerd.placement.plan.revisions import means_the_same
from placerd.state.workloads import Workload


def _key_of(event: Request) -> str:
    kind = objects.BY_TYPE[event.TYPE]
    named = event.rule if isinstance(event, RulePut) else event
    return objects.key_of(kind, getattr(named, kind.named_by) if kind.named_by else "")


def _mark_of(sync: Sync, event: Request) -> Mark:
    owner, data = (event.owner, event.data) if isinstance(event, Place) else (None, None)
    return Mark(sync.set, sync.digest or "", owner, data is not None)


def _is_removal(event: Request) -> bool:
    return type(event) is objects.BY_TYPE[event.TYPE].delete


def _awaited(state: State, workload: str) -> Mark | None:
    wait = state.waits.get(workload)
    return _mark_of(wait.request.sync, wait.request) if wait and wait.request.sync else None


def objection(state: State, event: Request) -> str | None:
    """Why a sync may not send this."""
    if (sync := getattr(event, "sync", None)) is None:
        return None
    kind, name = objects.parts_of(key := _key_of(event))
    mark = state.marks.get(key) or (_awaited(state, name) if kind is objects.WORKLOAD else None)
    if mark is None:
        return f"{key} is not of the set {sync.set}" if _is_removal(event) else None
    return None if mark.set == sync.set else f"{key} is of the set {mark.set}, not {sync.set}"


def note(state: State, event: Request) -> None:
    """Of any event that took effect."""
    if event.TYPE not in objects.BY_TYPE:
        return
    if sync := getattr(event, "sync", None):
        state.put_mark(_key_of(event), None if _is_removal(event) else _mark_of(sync, event))
    elif state.marks and _is_removal(event):
        state.put_mark(_key_of(event), None)


def forget_workload(state: State, name: str) -> None:
    state.put_mark(objects.key_of(objects.WORKLOAD, name), None)


def is_in_force(state: State, request: Place) -> bool:
    """Then a sync only marks it, as even an unchanged spec would restart what has failed."""
    workload = state.workloads.get(request.workload)
    if workload is None or _awaited(state, request.workload):
        return False
    return means_the_same(workload, Workload.asked_by(request))


def answer(state: State, head: Answer) -> MarksAnswer:
    listed = {key: _listed(key, mark) for key, mark in state.marks.items()}
    for name, wait in state.waits.items():
        if mark := _awaited(state, name):
            key = _key_of(wait.request)
            listed[key] = {**_listed(key, mark), "waiting": True}
    return {**head, "marks": [listed[key] for key in sorted(listed)]}


def _listed(key: str, mark: Mark) -> ListedMark:
    listed: ListedMark = {"object": key, "set": mark.set, "digest": mark.digest}
    if mark.owner is not None:
        listed["owner"] = mark.owner
    if mark.covers_data:
        listed["covers_data"] = True
    return listed
