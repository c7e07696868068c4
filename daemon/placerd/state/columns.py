"""Arrays with one row a node, kept current by recomputing only the rows that changed."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from placerd.state.nodes import Node

Array = NDArray[Any]
Mask = NDArray[np.bool_]
Rows = slice | NDArray[np.intp]
"""Some rows by number, or all of them as a slice."""

V = TypeVar("V")

_LOGGED_ROWS = 8192


class ChangeLog:
    """The rows that changed, in order. Readers remember how far they have read."""

    __slots__ = ("_rows", "position")

    def __init__(self) -> None:
        self._rows: list[int] = []
        self.position = 0

    def add(self, row: int) -> None:
        self._rows.append(row)
        self.position += 1
        if len(self._rows) > 2 * _LOGGED_ROWS:
            del self._rows[:_LOGGED_ROWS]

    def add_all(self) -> None:
        self._rows.clear()
        self.position += 1

    def since(self, position: int) -> list[int] | None:
        """The rows changed after `position`, or None if that may be any of them."""
        behind = self.position - position
        return self._rows[len(self._rows) - behind :] if behind <= len(self._rows) else None


class Derived:
    """Columns computed from the fleet. A subclass says how; `refresh` says when."""

    # A full NumPy pass costs about as much as picking out this share of the rows.
    full_pass_share = 0.125

    def __init__(self, nodes: Sequence[Node], log: ChangeLog) -> None:
        self._nodes = nodes
        self.log = log
        self.columns: tuple[Array, ...] = ()
        self.forget()

    def forget(self) -> None:
        """Make the next refresh a full one."""
        self._position = -1 - 2 * _LOGGED_ROWS

    def compute(self, rows: Rows) -> tuple[Array, ...]:
        """New arrays with the columns' values for `rows`."""
        raise NotImplementedError

    def refresh(self) -> tuple[Array, ...]:
        position = self.log.position
        if position != self._position:
            self.catch_up(self.log.since(self._position))
            self._position = position
        return self.columns

    def catch_up(self, changed: list[int] | None) -> None:
        """Bring these rows of the columns up to date, or with None all of them."""
        size = len(self._nodes)
        if changed is None or len(changed) > size * self.full_pass_share:
            self.columns = self.compute(slice(0, size))
        else:
            self._update(changed, size)

    def _update(self, changed: list[int], size: int) -> None:
        if (held := len(self.columns[0])) < size:  # new nodes, whose rows are all in `changed`
            more = [np.zeros((size - held, *c.shape[1:]), c.dtype) for c in self.columns]
            self.columns = tuple(map(np.concatenate, zip(self.columns, more, strict=True)))
        rows = np.array([*{*changed}], np.intp)
        for column, values in zip(self.columns, self.compute(rows), strict=True):
            column[rows] = values

    def nodes(self, rows: Rows) -> Sequence[Node]:
        if isinstance(rows, slice):
            return self._nodes
        return [self._nodes[row] for row in rows.tolist()]


class PerNode(Derived):
    """One column of a Python function's values, which is worth recomputing as seldom as can be."""

    full_pass_share = 1.0

    def __init__(
        self, nodes: Sequence[Node], log: ChangeLog, read: Callable[[Node], Any], dtype: type
    ) -> None:
        super().__init__(nodes, log)
        self._read = read
        self._dtype = dtype

    def compute(self, rows: Rows) -> tuple[Array, ...]:
        return (np.fromiter(map(self._read, self.nodes(rows)), self._dtype),)


class Coded(Derived):
    """A small number for each distinct value of some attribute. Code 0 is a missing value."""

    full_pass_share = 1.0

    def __init__(self, nodes: Sequence[Node], log: ChangeLog, read: Callable[[Node], Any]) -> None:
        super().__init__(nodes, log)
        self._read = read
        self.values: list[Any] = [None]
        self._codes: dict[Hashable, int] = {None: 0}

    def codes(self) -> Array:
        if len(self.values) > 2 * len(self._nodes) + 64:  # mostly values that no node has now
            self.forget()
        return self.refresh()[0]

    def compute(self, rows: Rows) -> tuple[Array, ...]:
        if isinstance(rows, slice):
            self.values, self._codes = [None], {None: 0}
        return (np.fromiter(map(self._code, map(self._read, self.nodes(rows))), np.intp),)

    def _code(self, value: object) -> int:
        # By its repr, a list can be a key and 1 differs from true.
        key = value if value is None or isinstance(value, str) else (repr(value),)
        code = self._codes.setdefault(key, len(self.values))
        if code == len(self.values):
            self.values.append(value)
        return code

    def present(self, most: int) -> list[Any]:
        """The values that some node has now, sorted; none if there are more than `most`."""
        codes = np.flatnonzero(np.bincount(self.codes())[1:]) + 1
        return sorted(self.values[code] for code in codes) if len(codes) <= most else []

    def among(self, texts: Sequence[str], rows: Rows) -> Mask:
        """Where the value is one of these strings."""
        codes = self.codes()[rows]
        wanted = np.zeros(len(self.values), bool)
        wanted[[self._codes[text] for text in texts if text in self._codes]] = True
        return wanted.take(codes)

    def where(self, test: Callable[[Any], bool], rows: Rows) -> Mask:
        """Where `test` holds, asking it once for each distinct value."""
        codes = self.codes()[rows]
        if len(codes) < len(self.values):
            return np.array([test(self.values[code]) for code in codes.tolist()], bool)
        return np.array([test(value) for value in self.values], bool).take(codes)


class Recent(Generic[V]):
    """A cache that keeps what was used last."""

    __slots__ = ("_items", "_most")

    def __init__(self, most: int) -> None:
        self._items: OrderedDict[Hashable, V] = OrderedDict()
        self._most = most

    def get(self, key: Hashable) -> V | None:
        found = self._items.get(key)
        if found is not None:
            self._items.move_to_end(key)
        return found

    def add(self, key: Hashable, value: V) -> V:
        self._items[key] = value
        if len(self._items) > self._most:
            self._items.popitem(last=False)
        return value

    def obtain(self, key: Hashable, make: Callable[[], V]) -> V:
        found = self.get(key)
        return self.add(key, make()) if found is None else found

    def clear(self) -> None:
        self._items.clear()
