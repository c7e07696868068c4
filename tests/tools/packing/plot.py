"""Draws the GPUs that each policy leaves idle."""

COLOURS = {"pack": "#a0aec0", "FGD": "#dd6b20", "tight": "#2b6cb0"}
PANELS = "Idle GPUs when 100% are asked for, %", "Idle GPUs when 130% are asked for, %"


def plot(results, path):
    """`results` has, by trace and then policy, the two percentages allocated."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure((9, 1.2 + 0.75 * len(results)), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for column, (axes, title) in enumerate(zip(panels, PANELS, strict=True)):
        for place, (policy, colour) in enumerate(COLOURS.items()):
            idle = {
                row + 0.27 * (place - 1): 100 - each[policy][column]
                for row, each in enumerate(results.values())
                if policy in each
            }
            bars = axes.barh([*idle], [*idle.values()], 0.25, label=policy, color=colour)
            axes.bar_label(bars, fmt="{:.1f}", padding=3)
        axes.set_title(title, loc="left", fontsize=11)
        axes.set(xticks=[], yticks=range(len(results)), yticklabels=[*results], xmargin=0.1)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    path.parent.mkdir(exist_ok=True)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
