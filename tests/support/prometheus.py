"""Real Prometheus and promtool, and the project's files for them."""

import json
import subprocess
import urllib.parse
import urllib.request

import yaml

from placerd.local.server import HOST, Server
from tests import CHECKOUT
from tests.support.debian import debian_program

CONFIG_FILE = CHECKOUT / "deploy/prometheus/prometheus.yml"
RULES_FILE = CHECKOUT / "deploy/prometheus/rules.yml"


def alert_rules():
    groups = yaml.safe_load(RULES_FILE.read_text())["groups"]
    return {rule["alert"]: rule for group in groups for rule in group["rules"]}


def dashboards():
    return [
        json.loads(each.read_text()) for each in sorted(CHECKOUT.glob("grafana/dashboards/*.json"))
    ]


def promtool(*arguments, text=None):
    command = [debian_program("promtool", "prometheus"), *arguments]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr


class Prometheus(Server):
    """Has the shipped rules, and scrapes the daemons at `cells[name]` several times a second."""

    name = "Prometheus"
    ready_line = b"Server is ready to receive web requests"

    def __init__(self, folder, cells, routers=None):
        super().__init__(folder)
        self._jobs = {"placerd": cells, "placerd-alerts": routers or {}}
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def prepare(self):
        def targets(cells):
            return [{"targets": at, "labels": {"cell": name}} for name, at in cells.items()]

        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": [str(RULES_FILE)],
            "scrape_configs": [
                {"job_name": job, "static_configs": targets(cells)}
                for job, cells in self._jobs.items()
            ],
        }
        (self.folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        return [
            debian_program("prometheus", "prometheus"),
            f"--config.file={self.folder / 'prometheus.yml'}",
            f"--storage.tsdb.path={self.folder / 'data'}",
            f"--web.listen-address={HOST}:{self.port}",
        ]

    def get(self, path, **parameters):
        url = f"http://{HOST}:{self.port}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        with self._opener.open(url, timeout=60) as reply:
            return json.load(reply)["data"]

    def query(self, query):
        """Each series' labels and present value."""
        found = self.get("query", query=query)["result"]
        return [(each["metric"], float(each["value"][1])) for each in found]
