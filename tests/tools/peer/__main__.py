"""`make bench`: placerd beside the real kube-scheduler in one run, against the project's goals."""

import argparse
import json
import sys
from functools import partial
from pathlib import Path

from placerd.bench import suite
from placerd.local.process import interrupt_on_signals
from placerd.local.programs import conda_program
from tests.tools.peer import copy_cost, kube, preemption
from tests.tools.peer.goals import goals
from tests.tools.peer.plot import plot

PACKAGES = ("kubernetes-server=1.34", "etcd")
SCENARIOS = (*(name for name in suite.SCENARIOS if name != "soak"), "copy")
say = partial(print, file=sys.stderr, flush=True)


def programs():
    return str(conda_program("kube-scheduler", *PACKAGES).parent)


def measure_peer(nodes):
    figures = {}
    for mix in kube.GROUP_SIZE:
        say(f"kube-scheduler, {mix}")
        settings = argparse.Namespace(
            bin=programs(),
            nodes=nodes,
            pods=nodes,
            mix=mix,
            score_percent=0,
            parallelism=16,
            probes=500 if mix == "plain" else 2,
        )
        figures[mix] = kube.measure(settings)
    return figures


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.tools.peer", description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=SCENARIOS)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--figures", type=Path, default=Path("build/bench.json"))
    args = parser.parse_args()
    interrupt_on_signals()
    figures = {"peer": measure_peer(args.nodes)} if "mixes" in args.scenarios else {}
    if "preemption" in args.scenarios:
        say("kube-scheduler, preempting")
        figures["peer_preempting"] = preemption.measure(programs(), args.nodes)
    known = suite.SCENARIOS | {"copy": copy_cost.measure}
    figures |= suite.measure([known[name] for name in args.scenarios], args.nodes, say, soak_s=600)
    args.figures.parent.mkdir(exist_ok=True)
    args.figures.write_text(json.dumps(figures, indent=1))
    if "mixes" in args.scenarios:
        plot(figures, args.figures.with_suffix(".svg"))
    for row in suite.rows(figures):
        print("{:50}{:26}{}".format(*row))
    print()
    judged = list(goals(figures))
    for goal in judged:
        print(goal)
    return int(not all(goal.is_met for goal in judged))


if __name__ == "__main__":
    sys.exit(main())
