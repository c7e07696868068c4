"""A filter and two weighers for placerd, to copy and change."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from placerd.plugins import Node, Nodes, Reads, Request, node_filter, node_weigher, vector_weigher


def _has_limit(args: Mapping[str, Any]) -> None:
    if type(args.get("limit")) is not int:
        raise ValueError('it needs a whole number, such as {"limit": 50}')


@node_filter(Reads.USAGE, check_args=_has_limit)
def max_replicas(node: Node, request: Request) -> bool:
    """Refuse a node that already holds `limit` replicas."""
    limit: int = request.args["limit"]
    return node.load < limit


@node_weigher(Reads.LABELS)
def image_cached(node: Node, request: Request) -> float:
    """1 where the node's `facts.images` lists the workload's `image` label."""
    return float(request.labels.get("image") in node.facts.get("images", ()))


@vector_weigher(Reads.READINGS)
def price_per_core(nodes: Nodes, request: Request) -> ArrayLike:
    """The `price` metric over the cores. A node that lacks either gets NaN, and comes last."""
    cores = nodes.capacity("cpu")
    return nodes.metric("price") / np.where(cores > 0, cores, np.nan)
