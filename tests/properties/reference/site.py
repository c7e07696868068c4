"""Checks 1 to 9 and the ranks that do not depend on where replicas are."""

from tests.properties.reference import rules
from tests.properties.reference.values import domain, matches, selection_failures

EARLY_CHECKS = (
    *("excluded", "cordoned", "offline", "nodes", "pattern", "selector"),
    *("node_affinity", "pool", "node_rule"),
)


def sets_aside(pool, labels):
    only_for = pool.get("only_for", {})
    return bool(only_for) and all(labels.get(key) in values for key, values in only_for.items())


class Site:
    """One node as one workload sees it."""

    def __init__(self, world, node, workload, group):
        self.world, self.node, self.workload, self.group = world, node, workload, group
        self.name = node.name
        self.labels = world.labels_of(node)
        self.policy = world.policy_of(node)
        self.reservations = [pool for pool in world.pools_of(node) if pool.get("only_for")]
        self.failed = self._failures()

    def domain(self, topology):
        return domain(topology, self.name, self.labels)

    def holds(self, entry):
        return matches(entry["match"], self.labels, self.node.document(self.labels))

    def tier(self):
        return rules.tier(self.world.rules.values(), self.group, self.name)

    def _failures(self):
        required = self.workload.affinity("node", required=True)
        allowed = rules.allowed_nodes(self.world.rules.values(), self.group)
        failed = dict.fromkeys(selection_failures(self.workload.spec, self.name, self.labels), True)
        failed |= {
            "cordoned": self.node.cordoned,
            "offline": self.node.offline or self.node.flapping,
            "node_affinity": required and not any(map(self.holds, required)),
            "pool": self.pools_against(),
            "node_rule": allowed is not None and self.name not in allowed,
        }
        return [check for check in EARLY_CHECKS if failed.get(check)]

    def pools_against(self):
        """The names of the pools that confine it elsewhere, or set this node aside for others."""
        labels = self.workload.labels
        pools = self.world.pools.values()
        against = [pool for pool in pools if pool.get("confine") and sets_aside(pool, labels)]
        if any(pool in self.reservations for pool in against):
            against = []
        if not self.workload.spec.get("all_pools"):
            against += [pool for pool in self.reservations if not sets_aside(pool, labels)]
        return {pool["name"] for pool in against}
