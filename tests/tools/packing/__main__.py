"""`make bench-packing`: tight beside pack, and beside FGD's published results."""

import argparse
import sys
from operator import gt
from pathlib import Path
from statistics import mean

from tests.tools.packing.plot import plot
from tests.tools.packing.runs import Run, filling, rates, turning_over, without_gpus
from tests.tools.packing.trace import TASK_FILES, read_nodes, read_task_lists
from tests.tools.trace.alibaba import TraceError

# Percent allocated at 100% and 130% asked for: means of the ten seeds that Weng et al. published.
FGD = {
    "default": (95.23, 95.39),
    "cpu250": (93.20, 93.41),
    "gpushare60": (91.25, 91.40),
    "gpushare100": (86.64, 86.90),
    "gpuspec20": (94.66, 94.84),
    "gpuspec33": (87.84, 94.55),
    "multigpu30": (96.36, 96.46),
    "multigpu50": (97.09, 97.18),
}
STRATEGIES = "tight", "pack"
LEAST_RATE = 0.25


def fill(nodes, lists, seeds, plot_path):
    """Yields the bars that were missed."""
    results = {name: {} for name in lists}
    for name, found in results.items():
        for strategy in STRATEGIES:
            by_seed = [filling(Run(nodes, strategy), lists[name], seed) for seed in seeds]
            found[strategy] = [*map(mean, zip(*by_seed, strict=True))]
        if name in FGD:
            found["FGD"] = FGD[name]
            if not all(map(gt, found["tight"], FGD[name])):
                yield f"{name}: tight is not above FGD"
        told = (f"{policy} {full:.2f}% and {over:.2f}%" for policy, (full, over) in found.items())
        print(f"{name}:", "; ".join(told), flush=True)
    if plot_path:
        plot(results, plot_path)


def time_all(nodes, lists):
    """Yields the bars that were missed."""
    for name, tasks in lists.items():
        rate = rates(nodes, tasks)
        shares = (f"{rate['tight'] / rate[each]:.2f} of {each}" for each in ("plain", "pack"))
        print(f"{name}: tight places {rate['tight']:,.0f} a second,", ", ".join(shares), flush=True)
        if rate["tight"] < LEAST_RATE * rate["plain"]:
            yield f"{name}: tight has under {LEAST_RATE} of the plain rate"


def compare(title, measure, nodes, tasks, seeds):
    means = {s: mean(measure(Run(nodes, s), tasks, seed) for seed in seeds) for s in STRATEGIES}
    print(f"{title}:", "; ".join(f"{s} {each:.2f}%" for s, each in means.items()), flush=True)


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m tests.tools.packing", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds cluster-trace-gpu-v2023's CSV files")
    parser.add_argument("--seeds", type=int, choices=range(1, 11), default=3)
    parser.add_argument("--only", choices=("filling", "rate", "ending", "no-gpu"))
    parser.add_argument("--plot", type=Path, help="where to draw the comparison, as SVG")
    args = parser.parse_args(arguments)
    seeds, missed = range(args.seeds), []
    try:
        nodes, lists = read_nodes(args.folder), read_task_lists(args.folder)
        if not (nodes and lists and all(any(t.gpu for t in each) for each in lists.values())):
            return f"{args.folder} needs nodes with cards, and {TASK_FILES} that ask for them"
        if args.only in (None, "filling"):
            missed += fill(nodes, lists, seeds, args.plot)
        if args.only in (None, "rate"):
            missed += time_all(nodes, lists)
        name = "default" if "default" in lists else min(lists)
        if args.only in (None, "ending"):
            compare(f"{name}, tasks that end", turning_over, nodes, lists[name], seeds)
        if args.only in (None, "no-gpu"):
            compare(f"{name}, cpu with no GPU asked for", without_gpus, nodes, lists[name], seeds)
    except TraceError as error:
        return str(error)
    return "\n".join(missed) or 0


if __name__ == "__main__":
    sys.exit(main())
