"""What can be checked in the files alone. tests/live/integration runs their queries."""

from itertools import product

import pytest
import yaml

from grafana.generator import FOLDER, render
from tests import CHECKOUT
from tests.support.prometheus import CONFIG_FILE, dashboards

each_dashboard = pytest.mark.parametrize("board", dashboards(), ids=lambda board: board["uid"])


def test_the_committed_dashboards_are_up_to_date():
    is_current = {each.name: each.read_text() for each in FOLDER.iterdir()} == render()
    assert is_current, "run `make dashboards`"


@each_dashboard
def test_panels_fill_the_grid_without_overlap(board):
    boxes = [panel["gridPos"] for panel in board["panels"]]
    covered = [
        square
        for box in boxes
        for square in product(
            range(box["x"], box["x"] + box["w"]), range(box["y"], box["y"] + box["h"])
        )
    ]
    assert sorted(covered) == list(product(range(24), range(boxes[-1]["y"] + boxes[-1]["h"])))


@each_dashboard
def test_panels_are_described_and_follow_both_variables(board):
    assert [each["name"] for each in board["templating"]["list"]] == ["datasource", "cell"]
    for panel in (each for each in board["panels"] if each["type"] != "row"):
        assert panel["description"]
        assert panel["datasource"]["uid"] == "${datasource}"
        for query in (target["expr"] for target in panel["targets"]):
            names = query.count("placerd_") + query.count("process_")
            assert names == query.count('{cell="$cell"') > 0


def test_grafana_is_told_the_true_scrape_interval():
    provisioned = (CHECKOUT / "grafana/provisioning/datasources/prometheus.yml").read_text()
    [source] = yaml.safe_load(provisioned)["datasources"]
    scraping = yaml.safe_load(CONFIG_FILE.read_text())["global"]
    assert source["jsonData"]["timeInterval"] == scraping["scrape_interval"]
