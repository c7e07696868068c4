"""The source of grafana/dashboards. `make dashboards` writes them."""

from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from . import fleet, scheduler

FOLDER = Path(__file__).parents[1] / "dashboards"


def render() -> dict[str, str]:
    """Each dashboard's file name and text."""
    encoder = JSONEncoder(indent=2, sort_keys=True)
    return {
        f"{each.uid}.json": f"{encoder.encode(each)}\n"
        for each in (scheduler.build(), fleet.build())
    }
