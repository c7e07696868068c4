"""What one replica asks for, in the form in which the engine compares and caches it."""

from collections.abc import Hashable
from functools import lru_cache
from typing import Final

from placerd.model.expressions import Affinity, Spread
from placerd.model.quantities import Amounts
from placerd.model.values import encoded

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
        required = [entry for entry in affinity if entry.required]
        self.key: Final = key
        self.affinity: Final = affinity
        self.spread: Final = spread
        self.node_affinity: Final = tuple([entry for entry in affinity if entry.kind == "node"])
        self.peer_affinity: Final = tuple([entry for entry in affinity if entry.kind != "node"])
        self.wishes: Final = tuple([entry for entry in self.peer_affinity if not entry.required])
        self.follows: Final = tuple([entry for entry in required if entry.kind == "workload"])
        self.avoids: Final = tuple([entry for entry in required if entry.kind == "workload-anti"])
        self.selectors: Final = tuple({s.selector for s in spread if s.selector is not None})
        self.spread_key: Final = encoded(spread) if spread else b""
        counted: list[Affinity | Spread] = [*spread, *self.peer_affinity]
        self.topologies: Final = [entry.topology for entry in counted]
        self.scope_key = b""  # filled in by the caches, on first use


class Template:
    """Get one from `template_of`, which shares those that are in use. Compare them by `key`."""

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

    def sized(self, needs: Amounts, exact: bool) -> "Template":
        """This one with another size, such as for a replica that has not grown yet."""
        is_same = needs == self.needs and exact == self.exact
        return self if is_same else template_of(self.constraints, needs, exact)

    @property
    def is_measured(self) -> bool:
        """Whether its node affinity reads something that changes with most heartbeats."""
        return any(test.is_measured for entry in self.node_affinity for test in entry.match)


_shared = lru_cache(maxsize=1024)(Template)


def template_of(constraints: Constraints, needs: Amounts, exact: bool) -> Template:
    return (Template if len(constraints.key) > SHARED_BYTES else _shared)(constraints, needs, exact)
