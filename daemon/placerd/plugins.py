"""The public interface for filters and weighers of your own. See docs/constraints.md."""

from placerd.placement.applied import Plugin
from placerd.placement.plugin_views import Node, Nodes, Reads, Request
from placerd.placement.plugins import node_filter, node_weigher, vector_filter, vector_weigher

__all__ = [
    "Node",
    "Nodes",
    "Plugin",
    "Reads",
    "Request",
    "node_filter",
    "node_weigher",
    "vector_filter",
    "vector_weigher",
]
