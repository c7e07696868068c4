"""The nodes that `consolidate` empties, against the optimum."""

import argparse
import json
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from tests.support.scenario import nodes_of
from tests.tools.rebalancing.fleets import drifted

BAR = 0.95


def _whole(amounts):
    return {"cpu": round(amounts["cpu"] * 2), "memory": amounts["memory"] >> 30}


def problem_of(sim):
    """From the cell's answers alone."""
    listed = {each["node"]: each for each in sim.ask("query.nodes")["nodes"]}
    nodes = {name: {"zone": n["zone"], **_whole(n["allocatable"])} for name, n in listed.items()}
    ssd = [name for name, node in listed.items() if node["labels"]["disk"] == "ssd"]
    workloads = {}
    for each in sim.ask("query.workloads")["workloads"]:
        spec, needs = each["spec"], _whole(each["needs"])
        if spec["replicas"] == "all":
            for name in nodes_of(each):
                nodes[name] |= {key: nodes[name][key] - need for key, need in needs.items()}
            continue
        kinds = [entry.get("kind", "node") for entry in spec.get("affinity", ())]
        allowed = ssd if "selector" in spec else [*nodes]
        workloads[each["workload"]] = {
            "needs": needs,
            "nodes": nodes_of(each),
            "allowed": allowed if spec.get("movable", True) else [],
            "apart": "workload-anti" in kinds,
            "preferred": ssd if "node" in kinds else [],
        }
    return nodes, workloads


def _empty(nodes, workloads):
    return sorted(set(nodes).difference(*(each["nodes"] for each in workloads.values())))


def measure(seed, solver, effort):
    """Nodes that were empty before are not counted, for either."""
    sim, kind = drifted(seed)
    nodes, before = problem_of(sim)
    started = time.process_time()
    sim.command("fleet.rebalance", goal="consolidate")
    seconds = time.process_time() - started
    _, after = problem_of(sim)
    workloads = [each | {"planned": after[name]["nodes"]} for name, each in before.items()]
    problem = {
        "nodes": nodes,
        "workloads": workloads,
        "plan": _empty(nodes, after),
        "effort": effort,
    }
    command = [solver, Path(__file__).with_name("optimum.py")]
    done = subprocess.run(
        command, input=json.dumps(problem).encode(), stdout=subprocess.PIPE, check=True
    )
    counts = {"placerd": len(problem["plan"]), **json.loads(done.stdout)}
    counts = {name: count - len(_empty(nodes, before)) for name, count in counts.items()}
    shown = "  ".join(f"{name} {count:2}" for name, count in counts.items())
    print(f"seed {seed}  {len(nodes)} nodes  {kind:19} {shown}  {seconds:.1f} s", flush=True)
    return counts | {"proven": counts["found"] == counts["bound"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solver", help="a Python that has OR-Tools")
    parser.add_argument("--first", type=int, default=1000, help="seeds below 100 were for tuning")
    parser.add_argument("--fleets", type=int, default=27)
    parser.add_argument("--effort", type=float, default=5, help="CP-SAT's deterministic seconds")
    given = parser.parse_args()
    totals = Counter()
    for seed in range(given.first, given.first + given.fleets):
        totals.update(measure(seed, given.solver, given.effort))
    emptied = totals["placerd"]
    print(
        f"placerd emptied {emptied} nodes; CP-SAT proved the optimum of {totals['proven']} fleets"
    )
    print(f"{emptied / totals['found']:.1%} of the {totals['found']} that CP-SAT found")
    print(f"{emptied / totals['bound']:.1%} of its upper bound of {totals['bound']}; bar {BAR:.0%}")
    return emptied < BAR * totals["bound"]


if __name__ == "__main__":
    sys.exit(main())
