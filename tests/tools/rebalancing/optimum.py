"""The most nodes that can be empty, by CP-SAT. It runs in an environment of its own, as OR-Tools
needs another protobuf than the tests do: a problem on standard input, and the answer on its output.

The rules are the contract's. A node is emptied wholly or keeps all that it has, and no workload
ends in fewer zones or with less of its preferred affinity.
"""

import json
import sys

from ortools.sat.python import cp_model


def solve(nodes, workloads, plan, effort):
    model = cp_model.CpModel()
    empty = {name: model.new_bool_var(name) for name in nodes}
    counts = []
    for workload in workloads:
        homes = workload["nodes"]
        count = {}
        for name in sorted({*workload["allowed"], *homes}):
            most = 1 if workload["apart"] else len(homes)
            count[name] = model.new_int_var(0, most, "")
            model.add(count[name] >= homes.count(name) * (1 - empty[name]))
            model.add(count[name] <= most * (1 - empty[name]))
            model.add_hint(count[name], workload["planned"].count(name))
        model.add(sum(count.values()) == len(homes))
        present = []
        for zone in sorted({node["zone"] for node in nodes.values()}):
            present.append(model.new_bool_var(""))
            model.add(
                sum(n for name, n in count.items() if nodes[name]["zone"] == zone) >= present[-1]
            )
            model.add_hint(present[-1], any(nodes[n]["zone"] == zone for n in workload["planned"]))
        model.add(sum(present) >= len({nodes[name]["zone"] for name in homes}))
        liked = workload["preferred"]
        model.add(sum(count.get(name, 0) for name in liked) >= sum(name in liked for name in homes))
        counts.append(count)
    for resource in ("cpu", "memory"):
        needs = [workload["needs"][resource] for workload in workloads]
        for name, node in nodes.items():
            used = sum(need * count.get(name, 0) for need, count in zip(needs, counts, strict=True))
            model.add(used <= node[resource] * (1 - empty[name]))
        # It follows from those, and gives the solver its bound at once.
        total = sum(need * len(w["nodes"]) for need, w in zip(needs, workloads, strict=True))
        model.add(sum(node[resource] * (1 - empty[name]) for name, node in nodes.items()) >= total)
    for name in nodes:
        model.add_hint(empty[name], name in plan)
    model.maximize(sum(empty.values()))
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.max_deterministic_time = effort
    solver.parameters.linearization_level = 2
    status = solver.solve(model)
    assert status in (cp_model.OPTIMAL, cp_model.FEASIBLE), solver.status_name(status)
    return {
        "found": round(solver.objective_value),
        "bound": int(solver.best_objective_bound + 1e-6),
    }


if __name__ == "__main__":
    json.dump(solve(**json.load(sys.stdin)), sys.stdout)
