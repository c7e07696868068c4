"""What the fit caches of many sizes would hold, side by side, so that a booking is judged once."""

import numpy as np

from placerd.placement.checks import catalogue as checks
from placerd.placement.choose import front
from placerd.placement.choose.fit_cache import PACK_KEYS, SPREAD_KEYS, FitCache
from placerd.placement.choose.scope import Scope
from placerd.state.columns import Array
from placerd.state.fleet import Fleet

_MOST_SIZES = 96
_MOST_PARTS = 2048
_FEW_ROWS = 256
_MOST_CELLS = 4_000_000
_KEYS = SPREAD_KEYS, PACK_KEYS

_Part = tuple[Array, Array | None]
"""For each size, the key's upper part by one resource alone; and its check, if any fails."""


class Slot:
    """One size's row of the board."""

    __slots__ = ("fit", "front", "is_current", "keys", "reason", "refused")

    def __init__(self, fit: FitCache, reason: Array, keys: Array) -> None:
        self.fit = fit
        self.reason = reason
        self.keys = keys
        self.is_current = False
        self.refused: dict[int, int] | None = None
        self.front: front.Front | None = None


class Board:
    """For sizes of cpu and memory alone, while only room is checked and no node joins or leaves."""

    def __init__(self, fleet: Fleet, scope: Scope) -> None:
        self._fleet = fleet
        self._log = fleet.changed
        self._position = fleet.changed.position
        self._scope = scope
        shape = min(_MOST_SIZES, _MOST_CELLS // len(fleet)), len(fleet)
        self._all_reasons = np.zeros(shape, np.uint8)
        self._all_keys = np.zeros(shape, np.int64)  # only those in use take memory
        self._slots: list[Slot] = []
        self._parts: dict[tuple[int, int, int, int, int], _Part] = {}
        self._any_refused = np.zeros(len(fleet), bool)  # whether a node may be, for some size
        self._has_refused = self._any_refused.data
        self._tie_break = np.array(0)  # NumPy adds this sooner than a Python number
        self._described_position = -1
        self._most_changed = max(_FEW_ROWS, len(fleet) // 16)
        self._is_large = len(fleet) >= front.LEAST_NODES

    def add(self, fit: FitCache) -> Slot | None:
        if (count := len(self._slots)) == len(self._all_keys):
            return None
        slot = Slot(fit, self._all_reasons[count], self._all_keys[count])
        self._slots.append(slot)
        self._reasons = self._all_reasons[: count + 1].T
        self._keys = self._all_keys[: count + 1].T
        self._needs = np.array([[need for _, need in each.fit.needs] for each in self._slots]).T
        self._least_cpu = 1000 * self._needs[0].min().item()
        self._most_memory = self._needs[1].max().item()
        self._parts.clear()
        return slot

    def best(self, slot: Slot) -> tuple[int, int, dict[int, int]]:
        """As `FitCache.best`."""
        log, fleet = self._log, self._fleet
        if log.position != self._position:
            changed = log.since(self._position)
            self._position = log.position
            if self._described_position != fleet.described.position:
                self._described_position = fleet.described.position
                self._first_failed = self._scope.first_failed.data
            if changed is None or len(changed) > self._most_changed:
                for each in self._slots:
                    each.is_current = False
            else:
                for row in changed:
                    self._judge(row)
        if not slot.is_current:
            slot.reason[:], slot.keys[:] = slot.fit.compute(fleet.all)
            self._any_refused |= slot.reason != 0
            slot.is_current, slot.refused, slot.front = True, None, None
        if slot.refused is None:  # a new object whenever a node's first failed check has changed
            slot.refused = checks.counted(slot.reason)
        if not (slot.front and (best := slot.front.best(slot.keys)) is not None):
            best = int(slot.keys.argmax())
            slot.front = front.Front(slot.keys, log) if self._is_large else None
        return best, slot.keys.item(best), slot.refused

    def _judge(self, row: int) -> None:
        fleet, parts = self._fleet, self._parts
        cpu_room, cpu_free, cpus, room, free, whole, packs, tie_break = fleet.read_vitals(row)
        key = 0, packs, cpu_room, cpu_free, cpus
        levels, lacks_cpu = parts.get(key) or self._part(key)
        lacks_memory = None
        most = self._most_memory
        if most > room or (free - 1000 * most) // whole < (cpu_free - self._least_cpu) // cpus:
            key = 1, packs, room, free, whole  # memory may be the tighter, for some size
            by_memory, lacks_memory = parts.get(key) or self._part(key)
            levels = (np.maximum if packs else np.minimum)(levels, by_memory)
        self._tie_break[()] = tie_break
        keys = np.add(levels, self._tie_break, self._keys[row])
        out_of_scope = self._first_failed[row]
        overdrawn = fleet.disk.overdrawn
        is_overdrawn = fleet.nodes[row] in overdrawn if overdrawn else False
        is_refused = out_of_scope or is_overdrawn or not (lacks_cpu is lacks_memory is None)
        if is_refused or self._has_refused[row]:
            reasons = np.full(len(levels), out_of_scope, np.uint8)
            for later in lacks_cpu, lacks_memory, (checks.ROOM + 2) * is_overdrawn:
                if later is not None:
                    np.copyto(reasons, later, where=reasons == 0)
            keys *= reasons == 0
            self._has_refused[row] = bool(is_refused)
            for place in (reasons != self._reasons[row]).nonzero()[0].tolist():
                self._slots[place].refused = None
            self._reasons[row] = reasons

    def _part(self, key: tuple[int, int, int, int, int]) -> _Part:
        """Nodes of one model fill up alike, so these recur."""
        if len(self._parts) > _MOST_PARTS:
            self._parts.clear()
        resource, packs, room, free, whole = key
        needs = self._needs[resource]
        levels = _KEYS[packs].take((free - needs * 1000) // whole, mode="clip")
        lacks = needs > room
        failed = lacks * checks.AS_ARRAYS[checks.ROOM + resource] if lacks.any() else None
        self._parts[key] = levels, failed
        return levels, failed
