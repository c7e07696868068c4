"""Rules: groups, conflicts and the apart look-ahead, by trying every assignment."""

from itertools import combinations


def of_kind(rules, kind):
    return [rule for rule in rules if rule["kind"] == kind]


def naming(rules, kind, workloads):
    return [rule for rule in of_kind(rules, kind) if set(rule["workloads"]) & set(workloads)]


def names(rules):
    return frozenset(rule["name"] for rule in rules)


def priorities(rule):
    nodes = rule["nodes"]
    return nodes if isinstance(nodes, dict) else dict.fromkeys(nodes, 0)


def group_of(rules, workload):
    """The workloads that must share this one's node, itself included."""
    group = frozenset([workload])
    while True:
        grown = group.union(*(rule["workloads"] for rule in naming(rules, "together", group)))
        if grown == group:
            return group
        group = grown


def strict_rules(rules, group):
    return [rule for rule in naming(rules, "node", group) if rule.get("strict")]


def allowed_nodes(rules, group):
    """The nodes that a group's strict rules leave it, or None for any."""
    lists = [set(rule["nodes"]) for rule in strict_rules(rules, group)]
    return set.intersection(*lists) if lists else None


def tier(rules, group, node):
    """Higher is better; a rule gives 0 to a node that it does not list."""
    total = 0
    for rule in naming(rules, "node", group):
        listed = priorities(rule)
        if node in listed:
            total += 1 + sorted(set(listed.values())).index(listed[node])
    return total


def rivalries(rules):
    """For each group in an apart rule, the groups that it may not share a node with."""
    rivals = {}
    for rule in of_kind(rules, "apart"):
        groups = {group_of(rules, workload) for workload in rule["workloads"]}
        for group in groups:
            rivals.setdefault(group, set()).update(groups - {group})
    return rivals


def linked(rivals, group):
    """The groups that a chain of apart rules ties to this one, itself included."""
    found = {group}
    while more := set().union(*(rivals.get(each, ()) for each in found)) - found:
        found |= more
    return found


def assignable(rules, groups, taken, known):
    """Whether each of `groups` can get a node that no rival has, given the nodes `taken` by group.

    With `known` None there are as many unlisted nodes as anyone wants.
    """
    rivals = rivalries(rules)
    options = {}
    for group in groups:
        allowed = allowed_nodes(rules, group)
        if known is not None:
            options[group] = set(known) if allowed is None else allowed & set(known)
        elif allowed is not None:
            options[group] = allowed

    def extend(rest, taken):
        if not rest:
            return True
        group, *rest = rest
        barred = set().union(*(taken.get(rival, ()) for rival in rivals.get(group, ())))
        return any(extend(rest, taken | {group: {node}}) for node in options[group] - barred)

    return extend(sorted(options, key=lambda group: len(options[group])), taken)


def can_hold(rules, known=None):
    return assignable(rules, rivalries(rules), {}, known)


def structural_conflicts(rules):
    """The (code, rule names) conflicts that need no assignment, and the rules left to assign."""
    found = set()
    for rule in rules:
        if rule["kind"] != "node" and len(set(rule["workloads"])) < 2:
            found.add(("too_few_workloads", names([rule])))
    workloads = {workload for rule in rules for workload in rule["workloads"]}
    for workload in workloads:
        if len(homes := naming(rules, "node", [workload])) > 1:
            found.add(("several_node_rules", names(homes)))
    rules = unblamed(rules, {each for each in found if each[0] == "several_node_rules"})
    for home in of_kind(rules, "node"):
        if len(set(priorities(home).values())) > 1:
            for kind in ("together", "apart"):
                for rule in naming(rules, kind, home["workloads"]):
                    found.add(("multiple_priorities", names([home, rule])))
    for group in {group_of(rules, workload) for workload in workloads}:
        ties = naming(rules, "together", group)
        for rule in of_kind(rules, "apart"):
            if any({a, b} <= group for a, b in combinations(set(rule["workloads"]), 2)):
                found.add(("together_and_apart", names([rule, *ties])))
        if ties and allowed_nodes(rules, group) == set():
            found.add(("together_no_common_node", names(ties + strict_rules(rules, group))))
    left = unblamed(rules, {each for each in found if each[0] != "multiple_priorities"})
    return found, left


def unblamed(rules, conflicts):
    blamed = set().union(*(involved for _, involved in conflicts))
    return [rule for rule in rules if rule["name"] not in blamed or rule["kind"] == "together"]


def conflict_codes(rules, known):
    found, left = structural_conflicts(rules)
    codes = {code for code, _ in found}
    rivals = rivalries(left)
    for groups in {frozenset(linked(rivals, group)) for group in rivals}:
        if not assignable(left, groups, {}, None):
            codes.add("apart_too_few_nodes")
        elif not assignable(left, groups, {}, known):
            codes.add("fleet_too_small")
    return codes
