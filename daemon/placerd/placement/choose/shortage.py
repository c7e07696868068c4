"""Says that a node lacks room, in amounts that show it."""

from placerd.model.quantities import readable
from placerd.state.nodes import Node

_UNITS = ("", "Ki", "Mi", "Gi", "Ti", "Pi")


def shortage(node: Node, resource: str, need: int) -> str:
    free = node.free(resource) or 0
    if free < 0:
        return f"it is overdrawn by {readable(resource, -free)}"
    if need <= free:
        needed, capacity = _told_apart(resource, need, node.description.capacity[resource])
        return f"needs {needed}, more than its whole capacity of {capacity}"
    needed, left = _told_apart(resource, need, free)
    return f"needs {needed}, has {left} free"


def _told_apart(resource: str, more: int, less: int) -> tuple[str, str]:
    """Where rounding makes two sizes look equal, a smaller unit is used."""
    first, second = readable(resource, more), readable(resource, less)
    if first != second:
        return first, second
    power = max(p for p in range(len(_UNITS)) if not p or (more - less) >> 10 * p)
    return f"{more >> 10 * power}{_UNITS[power]}", f"{less >> 10 * power}{_UNITS[power]}"
