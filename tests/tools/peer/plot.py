"""The picture in docs/performance.md, from the figures of one run."""

from matplotlib import rc_context
from matplotlib.figure import Figure

MIXES = {"plain": "Plain", "spread": "Zone spread", "anti": "Host anti-affinity"}
COLOURS = {"placerd": "#2b6cb0", "kube-scheduler": "#a0aec0"}


def _bars(axes, title, names, ours, theirs, label):
    for offset, who, values in ((-0.2, "placerd", ours), (0.2, "kube-scheduler", theirs)):
        rows = [row + offset for row in range(len(names))]
        bars = axes.barh(rows, values, 0.38, label=who, color=COLOURS[who])
        axes.bar_label(bars, fmt=label, padding=3)
    axes.set_title(title, loc="left")
    axes.set_yticks(range(len(names)), names)
    axes.set_xticks([])
    axes.margins(x=0.15)
    axes.invert_yaxis()
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def plot(figures, path):
    peer, cuts = figures["peer"], ("p50", "p99")
    figure = Figure((9, 3), layout="constrained")
    rates, waits = figure.subplots(1, 2, width_ratios=(3, 2))
    _bars(
        rates,
        f"Decisions a second, {figures['nodes']:,} nodes",
        MIXES.values(),
        [figures[f"{mix}_per_s"] for mix in MIXES],
        [peer[mix]["pods_per_s"] for mix in MIXES],
        "{:,.0f}",
    )
    _bars(
        waits,
        "One request at a time, ms",
        cuts,
        [figures["idle_ms"][cut] for cut in cuts],
        [peer["plain"][f"idle_create_to_bound_{cut}_ms"] for cut in cuts],
        "{:.1f}",
    )
    figure.legend(
        *rates.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
    )
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
