"""Each kind of risk: when it holds, and what it tells the person on call."""

from placerd.core.risks.kinds.cell import OF_CELL, OF_RULE
from placerd.core.risks.kinds.nodes import OF_NODE
from placerd.core.risks.kinds.sharing import OF_QUOTA, OF_WAIT
from placerd.core.risks.kinds.workloads import OF_WORKLOAD
from placerd.core.risks.kinds.zones import OF_SURVEY, OF_ZONE
from placerd.model.words import Level

LEVELS = {
    rule.kind: tuple(dict.fromkeys([*rule.levels, *(rule.levels[0].at_most(cap) for cap in Level)]))
    for rules in (OF_WORKLOAD, OF_WAIT)  # a workload's `alert` can lower these
    for rule in rules
} | {
    rule.kind: rule.levels
    for rules in (OF_NODE, OF_ZONE, OF_SURVEY, OF_CELL, OF_RULE, OF_QUOTA)
    for rule in rules
}
"""Every kind, with the levels that it can have, the usual one first."""
