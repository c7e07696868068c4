import json
import re
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from placerd.local.server import HOST, Server
from tests import CHECKOUT
from tests.support import DaemonProcess, wait_until
from tests.support.daemon import WITHOUT_PROXIES
from tests.support.debian import debian_program

SAMPLE = CHECKOUT / "deploy/alertmanager/alertmanager.yml"
SILENT = "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n"

_seqs = count(1)


def risk(workload, state="firing", **fields):
    """A record as the daemon publishes it, later than all made before."""
    now = datetime.now(UTC)
    return {
        "type": "risk",
        "seq": next(_seqs),
        "time": now.isoformat(),
        "key": f"replicas_missing/{workload}",
        "state": state,
        "kind": "replicas_missing",
        "level": "warn",
        "workload": workload,
        "labels": {"team": "shop"},
        "since": (now - timedelta(minutes=1)).isoformat(),
        "message": f"{workload} has 1 of 2 replicas online.",
    } | fields


def sample_for(hooks):
    """The sample configuration, with only its timings and webhook addresses changed."""
    text = SAMPLE.read_text().replace("http://hooks.invalid", hooks.url)
    text = text.replace("group_wait: 30s", "group_wait: 2s")
    text = text.replace("group_interval: 5m", "group_interval: 1s")
    assert set(re.findall(r"\w+://[^/\s]+", text)) == {hooks.url}
    return text


class Alertmanager(Server):
    name = "Alertmanager"
    ready_line = b"Listening on"

    def __init__(self, folder, config=SILENT):
        super().__init__(folder)
        self.url = f"http://{HOST}:{self.port}"
        self._config = config

    def prepare(self):
        (self.folder / "alertmanager.yml").write_text(self._config)
        return [
            debian_program("prometheus-alertmanager", "prometheus-alertmanager"),
            f"--config.file={self.folder}/alertmanager.yml",
            f"--storage.path={self.folder}",
            f"--web.listen-address={HOST}:{self.port}",
            "--cluster.listen-address=",
        ]

    def alerts(self):
        """Those that have not ended."""
        with WITHOUT_PROXIES.open(f"{self.url}/api/v2/alerts", timeout=60) as reply:
            return json.load(reply)

    def wait_for(self, **levels):
        """Wait until it holds one alert for each of these subjects, at this level, and no other."""

        def held():
            return sorted((a["labels"]["subject"], a["labels"]["level"]) for a in self.alerts())

        wait_until(lambda: held() == sorted(levels.items()), f"Alertmanager to hold {levels}")


class RouterProcess(DaemonProcess):
    command = "alerts"
    http_setting = "alerts_http"


class Hooks(ThreadingHTTPServer):
    """Keeps what is posted to it on loopback, and answers with `status`."""

    def __init__(self):
        super().__init__((HOST, 0), _Hook)
        self.url = f"http://{HOST}:{self.server_port}"
        self.status = 200
        self.posts = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def bodies(self, path):
        return [body for its_path, _, body in self.posts if its_path == path]


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append((self.path, self.headers, body))
        self.send_response(self.server.status)
        self.send_header("Location", "/login")
        self.end_headers()

    def log_message(self, *_):
        pass
