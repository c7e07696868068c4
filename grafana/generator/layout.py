"""What both dashboards share: their variables, links and grid."""

from collections.abc import Mapping, Sequence
from itertools import count

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as model

from .panels import DATA_SOURCE, Panel

_COLUMNS = 24


def lay_out(
    name: str, about: str, sections: Mapping[str, Sequence[Sequence[Panel]]]
) -> model.Dashboard:
    """Each section is a list of lines, and the panels of a line share its width."""
    board, ids = _empty(name, about), count(1)
    for title, lines in sections.items():
        board.with_row(dashboard.Row(title).id(next(ids)))
        for line in lines:
            for panel in line:
                board.with_panel(panel.id(next(ids)).span(_COLUMNS // len(line)))
    return board.build()


def _empty(name: str, about: str) -> dashboard.Dashboard:
    cell = (
        dashboard.QueryVariable("cell")
        .label("Cell")
        .datasource(DATA_SOURCE)
        .query("label_values(placerd_leader, cell)")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )
    siblings = (
        dashboard.DashboardLink("placerd")
        .type(model.DashboardLinkType.DASHBOARDS)
        .tags(["placerd"])
        .include_vars(True)
        .keep_time(True)
    )
    return (
        dashboard.Dashboard(f"placerd / {name}")
        .uid(f"placerd-{name.lower()}")
        .description(about)
        .tags(["placerd"])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(
            dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
        )
        .with_variable(cell)
        .link(siblings)
    )
