"""Running a filter or a weigher, and caching its answers."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import orjson
from numpy.typing import ArrayLike

from placerd.model.events.commands import FilterUse
from placerd.placement.plugin_views import Nodes, Reads, Request
from placerd.state.columns import Array, Derived, Rows
from placerd.state.fleet import Fleet
from placerd.state.workloads import Workload

Kind = Literal["filter", "weigher"]
Watch = Callable[[str], AbstractContextManager[None]]
CheckArgs = Callable[[Mapping[str, Any]], None]
Vectorised = Callable[[Nodes, Request], ArrayLike]


class PluginError(Exception):
    """A plugin is missing or failed. The message names it."""


@dataclass(frozen=True, slots=True)
class Plugin:
    """A filter or a weigher. Make one with the decorators of `placerd.plugins`."""

    kind: Kind
    evaluate: Vectorised
    reads: Reads
    check_args: CheckArgs | None = None


def cache_key(plugin: Plugin, use: FilterUse, workload: Workload) -> Hashable:
    """Equal for requests to which the plugin must give equal answers."""
    reads, spec = plugin.reads, workload.spec
    return (
        use.name,
        orjson.dumps(use.args),
        Reads.NEEDS in reads and (spec.needs, spec.exact),
        Reads.LABELS in reads and frozenset(workload.labels.items()),
        Reads.WORKLOAD in reads and (workload.name, workload.data),
    )


class Applied(Derived):
    """One plugin's answer for each node, to one kind of request."""

    def __init__(
        self, fleet: Fleet, plugin: Plugin, use: FilterUse, workload: Workload, watch: Watch
    ) -> None:
        is_volatile = plugin.reads & (Reads.READINGS | Reads.USAGE)
        super().__init__(fleet.nodes, fleet.changed if is_volatile else fleet.described)
        self.name = use.name
        self.reads = plugin.reads
        self._fleet, self._plugin, self._watch = fleet, plugin, watch
        self._request = Request(workload, use.args, plugin.reads)

    def refresh(self) -> tuple[Array, ...]:
        # A node that changed many times is still worth only one call of the plugin.
        if self._position != self.log.position and (changed := self.log.since(self._position)):
            self._update(list(dict.fromkeys(changed)), len(self._nodes))
            self._position = self.log.position
        return super().refresh()

    def compute(self, rows: Rows) -> tuple[Array, ...]:
        nodes = Nodes(self._fleet, self.nodes(rows), rows, self.reads)
        try:
            with self._watch(self.name):
                return (self._answers(nodes),)
        except Exception as error:
            cause = f"{type(error).__name__}: {str(error)[:500]}"
            raise PluginError(f"plugin {self.name!r} failed: {cause}") from error

    def _answers(self, nodes: Nodes) -> Array:
        is_filter = self._plugin.kind == "filter"
        if not len(nodes):
            return np.zeros(0, bool if is_filter else np.float64)
        try:
            given = self._plugin.evaluate(nodes, self._request)
        except SystemExit as error:
            raise RuntimeError("it tried to end the process") from error
        answers = np.array(given, None if is_filter else np.float64)
        if answers.shape != (len(nodes),):
            raise ValueError(f"it gave answers of shape {answers.shape}, not one a node")
        if is_filter and answers.dtype != bool:  # a forgotten `return` must not refuse every node
            raise TypeError("a filter must answer True or False")
        return answers
