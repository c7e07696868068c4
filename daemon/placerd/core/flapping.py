"""When a node comes and goes too often to be given replicas, and when it is trusted again."""

from placerd.model.policy import Policy
from placerd.model.times import milliseconds
from placerd.state.nodes import Node, NodeDescription

RETURNS = 3
_WITHIN_MS = 600_000


def returned(description: NodeDescription, now_ms: int, policy: Policy) -> NodeDescription:
    """Of a node that has just come back online."""
    if not policy.flap_hold_s:
        return description
    recent = [each for each in description.returns_ms if now_ms - each <= _WITHIN_MS]
    returns_ms = (*recent, now_ms)[-RETURNS:]
    flapping = description.flapping or len(returns_ms) == RETURNS
    return description._replace(returns_ms=returns_ms, flapping=flapping)


def steady_at_ms(node: Node, policy: Policy) -> int | None:
    """When a flapping node's hold ends, if it stays as it is."""
    if not policy.flap_hold_s:
        return 0
    return (
        node.description.returns_ms[-1] + milliseconds(policy.flap_hold_s) if node.online else None
    )
