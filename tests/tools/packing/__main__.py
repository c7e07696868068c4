"""`make bench-packing`: tight beside pack, and beside FGD's published results."""

import argparse
import sys
from pathlib import Path
from statistics import mean

from tests.tools.packing.plot import plot
from tests.tools.packing.runs import Run, filling, turning_over, without_gpus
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


def fill(nodes, name, tasks, seeds):
    """The percentages by policy, and the bars that were missed."""
    by_seed, runs = [], []
    for seed in seeds:
        pair = [Run(nodes, strategy) for strategy in STRATEGIES]
        by_seed.append(filling(pair, tasks, seed))
        runs.append([(run.answers["placed"], run.seconds["placed"]) for run in pair])
    results, rates = {}, {}
    for place, strategy in enumerate(STRATEGIES):
        results[strategy] = [mean(each[place][when] for each in by_seed) for when in (0, 1)]
        placed, seconds = map(sum, zip(*(each[place] for each in runs), strict=True))
        rates[strategy] = placed / seconds
    missed = []
    if name in FGD:
        results["FGD"] = FGD[name]
        if any(ours <= theirs for ours, theirs in zip(results["tight"], FGD[name], strict=True)):
            missed.append(f"{name}: tight is not above FGD")
    if (ratio := rates["tight"] / rates["pack"]) < LEAST_RATE:
        missed.append(f"{name}: tight has under {LEAST_RATE} of pack's rate")
    told = [f"{policy} {full:.2f}% and {over:.2f}%" for policy, (full, over) in results.items()]
    speed = f"{rates['tight']:,.0f} placed a second, {ratio:.2f} of pack's rate"
    print(f"{name}:", "; ".join([*told, speed]), flush=True)
    return results, missed


def compare(title, measure, nodes, tasks, seeds):
    means = {s: mean(measure(Run(nodes, s), tasks, seed) for seed in seeds) for s in STRATEGIES}
    print(f"{title}:", "; ".join(f"{s} {each:.2f}%" for s, each in means.items()), flush=True)


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m tests.tools.packing", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds cluster-trace-gpu-v2023's CSV files")
    parser.add_argument("--seeds", type=int, choices=range(1, 11), default=3)
    parser.add_argument("--only", choices=("filling", "ending", "no-gpu"))
    parser.add_argument("--plot", type=Path, help="where to draw the comparison, as SVG")
    args = parser.parse_args(arguments)
    seeds, results, missed = range(args.seeds), {}, []
    try:
        nodes, lists = read_nodes(args.folder), read_task_lists(args.folder)
        if not (nodes and lists and all(any(t.gpu for t in each) for each in lists.values())):
            return f"{args.folder} needs nodes with cards, and {TASK_FILES} that ask for them"
        if args.only in (None, "filling"):
            for name, tasks in lists.items():
                results[name], more = fill(nodes, name, tasks, seeds)
                missed += more
            if args.plot:
                plot(results, args.plot)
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
