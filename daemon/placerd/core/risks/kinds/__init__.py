"""Each kind of risk: when it holds, and what it tells the person on call."""

from placerd.core.risks.kinds.cell import OF_CELL, OF_RULE
from placerd.core.risks.kinds.nodes import OF_NODE
from placerd.core.risks.kinds.workloads import OF_WORKLOAD
from placerd.core.risks.kinds.zones import OF_SURVEY, OF_ZONE
from placerd.model.words import Level

LEVELS = {
    rule.kind: tuple(dict.fromkeys([*rule.levels, *(rule.levels[0].at_most(cap) for cap in Level)]))
    for rule in OF_WORKLOAD  # a workload's `alert` can lower these
} | {
    rule.kind: rule.levels
    for rules in (OF_NODE, OF_ZONE, OF_SURVEY, OF_CELL, OF_RULE)
    for rule in rules
}
"""Every kind, with the levels that it can have, the usual one first."""
