"""What one replica asks for, in the form in which the engine compares and caches it."""

from collections.abc import Hashable
from functools import lru_cache
from typing import Final

from placerd.model.expressions import Affinity, Spread
from placerd.model.quantities import Amounts
from placerd.model.values import LabelPairs, encoded

SHARED_BYTES = 4096
"""Nothing longer than this, as JSON, is kept for the sake of sharing it."""


class Constraints:
    """All but a replica's size. `key` is equal for equal ones."""

    __slots__ = (
        "affinity",
        "avoids",
        "follows",
        "key",
        "node_affinity",
        "peer_affinity",
        "scope_key",
        "selectors",
        "spread",
        "spread_key",
        "topologies",
        "wishes",
    )

    def __init__(
        self, key: bytes, affinity: tuple[Affinity, ...], spread: tuple[Spread, ...]
    ) -> None:
        self.key: Final = key
        self.affinity: Final = affinity
        self.spread: Final = spread
        self.node_affinity: tuple[Affinity, ...] = ()
        self.peer_affinity: tuple[Affinity, ...] = ()
        self.wishes: tuple[Affinity, ...] = ()
        self.follows: tuple[Affinity, ...] = ()
        self.avoids: tuple[Affinity, ...] = ()
        self.selectors: tuple[LabelPairs, ...] = ()
        self.topologies: tuple[str, ...] = ()
        self.spread_key: Final = encoded(spread) if spread else b""
        for limit in spread:
            self.topologies += (limit.topology,)
            if limit.selector is not None and limit.selector not in self.selectors:
                self.selectors += (limit.selector,)
        for entry in affinity:
            if entry.kind == "node":
                self.node_affinity += (entry,)
                continue
            self.peer_affinity += (entry,)
            self.topologies += (entry.topology,)
            if not entry.required:
                self.wishes += (entry,)
            elif entry.kind == "workload":
                self.follows += (entry,)
            else:
                self.avoids += (entry,)
        self.scope_key = b""  # filled in by the caches, on first use


class Template:
    """Compare them by `key`."""

    __slots__ = (
        "affinity",
        "avoids",
        "constraints",
        "exact",
        "fit_key",
        "follows",
        "key",
        "needs",
        "node_affinity",
        "peer_affinity",
        "spread",
    )

    def __init__(self, constraints: Constraints, needs: Amounts, exact: bool) -> None:
        self.constraints: Final = constraints
        self.needs: Final = needs
        self.exact: Final = exact
        self.key: Final = constraints.key, needs, exact
        self.affinity: Final = constraints.affinity
        self.spread: Final = constraints.spread
        self.follows: Final = constraints.follows  # its required `workload` entries
        self.avoids: Final = constraints.avoids  # its required `workload-anti` entries
        self.node_affinity: Final = constraints.node_affinity
        self.peer_affinity: Final = constraints.peer_affinity
        self.fit_key: Hashable = None  # filled in by the caches, on first use

    def need(self, resource: str) -> int:
        for name, need in self.needs:
            if name == resource:
                return need
        return 0

    def sized(self, needs: Amounts, exact: bool, is_shared: bool = True) -> "Template":
        """This one with another size, such as for a replica that has not grown yet.

        One for a new spec need not be shared, as the spec is.
        """
        if needs == self.needs and exact == self.exact:
            return self
        is_shared = is_shared and len(self.constraints.key) <= SHARED_BYTES
        return (_shared if is_shared else Template)(self.constraints, needs, exact)

    @property
    def is_measured(self) -> bool:
        """Whether its node affinity reads something that changes with most heartbeats."""
        return any(test.is_measured for entry in self.node_affinity for test in entry.match)


_shared = lru_cache(maxsize=1024)(Template)
