"""`make trace-waits`: utilisation and waits on a trace, with and without reservations."""

import argparse
import sys
from pathlib import Path

from tests.tools.trace import queueing
from tests.tools.trace.alibaba import TraceError, read_trace

SHARES_OF_PEAK = 0.9, 0.75, 0.6
PANELS = {
    "utilisation": "Cards in use, %",
    "small_mean_h": "Mean wait of small tasks, hours",
    "eight_mean_h": "Mean wait of eight-card tasks, hours",
}
COLOURS = "#a0aec0", "#dd6b20", "#2b6cb0", "#90cdf4"


def measure(nodes, tasks, policy, share, strategy="pack"):
    fleet = queueing.cut_down(nodes, share * queueing.peak_cards(tasks))
    stays = queueing.replay(fleet, tasks, policy, strategy)
    if faults := queueing.faults(fleet, tasks, stays):
        raise TraceError(f"{policy.name}: {len(faults):,} faults, such as that {faults[0]}")
    figures = queueing.figures(fleet, tasks, stays)
    print(f"{policy.name:25}", *(f"{k} {v:<8.4g}" for k, v in figures.items()), flush=True)
    return figures


def plot(results, path):
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure((10, 4), layout="constrained")
    panels = figure.subplots(1, len(PANELS), sharey=True)
    for axes, (key, title) in zip(panels, PANELS.items(), strict=True):
        for place, (policy, fleets) in enumerate(results.items()):
            rows = [row + 0.21 * (place - 1.5) for row in range(len(fleets))]
            values = [each[key] for each in fleets]
            bars = axes.barh(rows, values, 0.2, label=policy.name, color=COLOURS[place])
            axes.bar_label(bars, fmt="{:.1f}", padding=3)
        axes.set_title(title, loc="left", fontsize=11)
        axes.set_yticks(range(len(fleets)), [f"{each['cards']} cards" for each in fleets])
        axes.set_xticks([])
        axes.margins(x=0.18)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.invert_yaxis()
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    path.parent.mkdir(exist_ok=True)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.tools.trace.waits", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds cluster-trace-gpu-v2023's CSV files")
    parser.add_argument("--plot", type=Path, default=Path("build/waits.svg"))
    parser.add_argument("--strategy", choices=("pack", "spread"), default="pack")
    args = parser.parse_args()
    try:
        nodes, tasks = read_trace(args.folder)
        print(f"{len(tasks):,} tasks, with {queueing.peak_cards(tasks)} cards in use at the peak")
        results = {
            policy: [measure(nodes, tasks, policy, each, args.strategy) for each in SHARES_OF_PEAK]
            for policy in queueing.POLICIES
        }
    except TraceError as error:
        return str(error)
    return plot(results, args.plot)


if __name__ == "__main__":
    sys.exit(main())
