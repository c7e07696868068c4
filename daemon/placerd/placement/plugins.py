"""Filters and weighers: how they are declared and found."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from importlib.metadata import entry_points
from typing import Any, Self

from numpy.typing import ArrayLike

from placerd.model.errors import nearest, shown
from placerd.model.events.commands import FilterUse
from placerd.placement.applied import CheckArgs, Kind, Plugin, PluginError, Vectorised, Watch
from placerd.placement.checks import catalogue as checks
from placerd.placement.plugin_views import Node, Nodes, Reads, Request

ENTRY_POINT_GROUP = "placerd.plugins"


def vector_filter(
    reads: Reads = Reads.NOTHING_ELSE, check_args: CheckArgs | None = None
) -> Callable[[Vectorised], Plugin]:
    """Make a filter of a function that returns, for each of `nodes`, whether it may be used."""
    return lambda function: Plugin("filter", function, reads, check_args)


def vector_weigher(
    reads: Reads = Reads.NOTHING_ELSE, check_args: CheckArgs | None = None
) -> Callable[[Vectorised], Plugin]:
    """Make a weigher of a function that returns each node's score, or NaN if it has none."""
    return lambda function: Plugin("weigher", function, reads, check_args)


def node_filter(
    reads: Reads = Reads.NOTHING_ELSE, check_args: CheckArgs | None = None
) -> Callable[[Callable[[Node, Request], bool]], Plugin]:
    """Make a filter of a function that says whether one node may be used."""
    return lambda function: Plugin("filter", _for_each(function), reads, check_args)


def node_weigher(
    reads: Reads = Reads.NOTHING_ELSE, check_args: CheckArgs | None = None
) -> Callable[[Callable[[Node, Request], float | None]], Plugin]:
    """Make a weigher of a function that gives one node's score, or None if it has none."""
    return lambda function: Plugin("weigher", _for_each(function), reads, check_args)


def _for_each(function: Callable[[Node, Request], Any]) -> Vectorised:
    return lambda nodes, request: [function(node, request) for node in nodes]


def _names_a_metric(args: Mapping[str, Any]) -> None:
    if list(args) != ["name"] or not isinstance(args["name"], str):
        raise ValueError('its args must name one heartbeat metric, such as {"name": "load1"}')


@vector_weigher(Reads.READINGS, _names_a_metric)
def metric(nodes: Nodes, request: Request) -> ArrayLike:
    return nodes.metric(request.args["name"])


@vector_weigher(Reads.USAGE | Reads.NEEDS)
def headroom(nodes: Nodes, request: Request) -> ArrayLike:
    return nodes.headroom(request) / 10


class Plugins:
    """The plugins that profiles can name. `watch` is entered around each call of one."""

    def __init__(self, plugins: Mapping[str, Plugin] = {}, watch: Watch | None = None) -> None:
        self._by_name = {"metric": metric, "headroom": headroom}
        for name, plugin in plugins.items():
            if name in self._by_name or name in (*checks.NAMES.values(), "cpu", "memory", "disk"):
                raise PluginError(f"plugin {name!r} has the name of a built-in check or plugin")
            if not isinstance(plugin, Plugin):
                raise PluginError(f"plugin {name!r} lacks a decorator from placerd.plugins")
            self._by_name[name] = plugin
        self.watch: Watch = watch or (lambda name: nullcontext())

    @classmethod
    def installed(cls, watch: Watch | None = None) -> Self:
        """The built-in plugins and those that installed packages offer."""
        plugins = {}
        for point in entry_points(group=ENTRY_POINT_GROUP):
            if point.name in plugins:
                raise PluginError(f"two installed packages offer a plugin named {point.name!r}")
            try:
                plugins[point.name] = point.load()
            except Exception as error:
                raise PluginError(f"plugin {point.name!r} cannot be loaded: {error!r}") from error
        return cls(plugins, watch)

    @property
    def names(self) -> list[str]:
        return sorted(self._by_name)

    def find(self, kind: Kind, name: str) -> Plugin:
        plugin = self._by_name.get(name)
        if plugin is None:
            closest = nearest(name, self._by_name)
            raise PluginError(f"no plugin {shown(name)} is installed; the nearest is {closest!r}")
        if plugin.kind != kind:
            raise PluginError(f"plugin {name!r} is a {plugin.kind}, not a {kind}")
        return plugin

    def check(self, kind: Kind, use: FilterUse) -> None:
        """Raise PluginError unless `use` names a plugin of this kind that accepts its args."""
        check_args = self.find(kind, use.name).check_args
        try:
            if check_args:
                check_args(use.args)
        except Exception as error:
            raise PluginError(f"plugin {use.name!r} refused its args: {error}") from error
