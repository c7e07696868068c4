"""Workloads that watch the same view of the fleet, so that one look speaks for them all."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field

from placerd.core.changes import Changes
from placerd.core.entanglements import Entanglements
from placerd.core.risks.rule import Watch
from placerd.core.state import State
from placerd.state.workloads import Workload


@dataclass(slots=True)
class _Group:
    view: object
    names: set[str] = field(default_factory=set)


class Watchers:
    def __init__(self, state: State, watches: Iterable[Watch]) -> None:
        self._state = state
        self._groups: dict[Watch, dict[Hashable, _Group]] = {watch: {} for watch in watches}
        self._keys: dict[Watch, dict[str, Hashable]] = {watch: {} for watch in self._groups}
        self._entangled = Entanglements(state)
        self._entangled_as: dict[str, Workload] = {}
        self.stale: dict[tuple[Watch, Hashable], None] = {}

    def track(self, name: str, workload: Workload | None) -> None:
        if earlier := self._entangled_as.pop(name, None):
            self._entangled.discard(earlier)
        for watch, groups in self._groups.items():
            keys = self._keys[watch]
            key = watch.key(self._state, workload) if workload else None
            if (old_key := keys.pop(name, None)) is not None and old_key != key:
                groups[old_key].names.remove(name)
                if not groups[old_key].names:
                    del groups[old_key]
            if workload and key is not None:
                self._join(watch, key, workload)

    def _join(self, watch: Watch, key: Hashable, workload: Workload) -> None:
        groups = self._groups[watch]
        if key not in groups:
            groups[key] = _Group(watch.view(self._state, workload))
        elif (watch, key) in self.stale:  # it has seen a later view than the others
            groups[key].view = object()
        groups[key].names.add(workload.name)
        self._keys[watch][workload.name] = key
        if watch.follows_peers:
            self._entangled_as[workload.name] = workload
            self._entangled.add(workload)

    def nodes_changed(self) -> None:
        for watch, groups in self._groups.items():
            self.stale.update(((watch, key), None) for key in groups)

    def room_changed(self) -> None:
        for watch, groups in self._groups.items():
            if watch.follows_room:
                self.stale.update(((watch, key), None) for key in groups)

    @property
    def has_entangled(self) -> bool:
        return bool(self._entangled_as)

    def entangled_with(self, changes: Changes) -> Iterable[str]:
        """A node's labels decide where its replicas count, so any node concerns them all."""
        if changes.nodes or changes.settings:
            return self._entangled_as
        return (workload.name for workload in self._entangled.concerned_by(changes))

    def compare_one(self) -> Collection[str]:
        """The workloads of one stale group, if its view has changed."""
        (watch, key), _ = self.stale.popitem()
        group = self._groups[watch].get(key)
        if group is None or (view := self._view(watch, key, group)) == group.view:
            return ()
        group.view = view
        return group.names

    def _view(self, watch: Watch, key: Hashable, group: _Group) -> object:
        """As seen by any member that has not since left the group."""
        state = self._state
        for name in group.names:
            if (workload := state.workloads.get(name)) and watch.key(state, workload) == key:
                return watch.view(state, workload)
        return object()
