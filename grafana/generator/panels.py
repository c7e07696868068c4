"""The few kinds of panel that the dashboards use, so that all look alike."""

from collections.abc import Mapping
from typing import TypeVar

from grafana_foundation_sdk.builders import (
    common,
    dashboard,
    heatmap,
    prometheus,
    stat,
    statetimeline,
    timeseries,
)
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.heatmap import HeatmapColorMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

DATA_SOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")

Panel = stat.Panel | timeseries.Panel | heatmap.Panel | statetimeline.Panel
SomePanel = TypeVar("SomePanel", stat.Panel, timeseries.Panel, heatmap.Panel, statetimeline.Panel)


def figure(
    title: str, about: str, query: str, unit: str = "short", base: str = "text", **colours: float
) -> stat.Panel:
    """The present value, in the colour `base` until it reaches one of `colours`."""
    steps = [model.Threshold(None, base)]
    steps += [model.Threshold(start, colour) for colour, start in colours.items()]
    thresholds = dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps)
    return (
        _described(stat.Panel(), title, about)
        .height(4)
        .unit(unit)
        .thresholds(thresholds)
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.THRESHOLDS))
        .graph_mode(options.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        # Over a range, the last known value would pass for the present one.
        .with_target(_query(query, title).instant())
    )


def chart(
    title: str, about: str, queries: Mapping[str, str], unit: str = "short"
) -> timeseries.Panel:
    """Lines over time; `queries` are keyed by their legends."""
    legend = (
        common.VizLegendOptions()
        .show_legend(True)
        .display_mode(options.LegendDisplayMode.LIST)
        .placement(options.LegendPlacement.BOTTOM)
    )
    tooltip = (
        common.VizTooltipOptions()
        .mode(options.TooltipDisplayMode.MULTI)
        .sort(options.SortOrder.DESCENDING)
    )
    panel = _described(timeseries.Panel(), title, about).unit(unit).min(0).fill_opacity(10)
    for index, (name, query) in enumerate(queries.items()):
        panel.with_target(_query(query, name, index).range())
    return panel.legend(legend).tooltip(tooltip)


def stack(
    title: str, about: str, queries: Mapping[str, str], unit: str = "short"
) -> timeseries.Panel:
    """A chart of parts that add up to a whole."""
    stacking = common.StackingConfig().mode(options.StackingMode.NORMAL)
    return chart(title, about, queries, unit).stacking(stacking).fill_opacity(40)


def durations(title: str, about: str, buckets: str) -> heatmap.Panel:
    colours = heatmap.HeatmapColorOptions().mode(HeatmapColorMode.SCHEME).scheme("Oranges")
    return (
        _described(heatmap.Panel(), title, about)
        .color(colours)
        .y_axis(heatmap.YAxisConfig().unit("s"))
        .cell_values(heatmap.CellValues().unit("ops"))
        .max_data_points(120)
        .with_target(_query(buckets, "{{le}}").format(PromQueryFormat.HEATMAP).range())
    )


def timeline(
    title: str, about: str, queries: Mapping[str, str], **states: str
) -> statetimeline.Panel:
    """A band for each series. `states` names the values 0, 1 and so on, and gives their colours."""
    names = {
        str(value): model.ValueMappingResult(text=state, color=colour, index=value)
        for value, (state, colour) in enumerate(states.items())
    }
    panel = _described(statetimeline.Panel(), title, about).mappings([model.ValueMap(names)])
    for index, (name, query) in enumerate(queries.items()):
        panel.with_target(_query(query, name, index).range())
    # Grafana's default here is to colour by thresholds, which would hide the names.
    colours = dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC)
    return panel.color_scheme(colours).legend(common.VizLegendOptions().show_legend(False))


def _described(panel: SomePanel, title: str, about: str) -> SomePanel:
    return panel.title(title).description(about).datasource(DATA_SOURCE).height(8)


def _query(query: str, legend: str, index: int = 0) -> prometheus.Dataquery:
    target = prometheus.Dataquery().datasource(DATA_SOURCE).ref_id(chr(ord("A") + index))
    return target.expr(query).legend_format(legend)
