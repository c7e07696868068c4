import json
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request

from prometheus_client.parser import text_string_to_metric_families

from placerd.local.server import HOST, free_port
from tests.support.forked import Forked
from tests.support.waiting import wait_until

WITHOUT_PROXIES = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class DaemonProcess:
    """`placerd run` on a free port. Keyword arguments are settings.

    With an `environment`, or another Python or module, it gets a new interpreter.
    """

    python = sys.executable
    module = "placerd"
    command = "run"
    http_setting = "http"

    def __init__(self, log_file, environment=None, **settings):
        self.address = f"{HOST}:{free_port()}"
        self.log_file = log_file
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PLACERD_")}
        settings = {self.http_setting: self.address} | settings
        own = {f"PLACERD_{name.upper()}": str(value) for name, value in settings.items()}
        log_file.write_bytes(b"")
        is_plain = (self.python, self.module) == (sys.executable, "placerd")
        if is_plain and not environment:
            self.process = Forked([self.command], inherited | own, log_file)
            return
        with log_file.open("ab") as log:
            self.process = subprocess.Popen(
                [self.python, "-m", self.module, self.command],
                env=inherited | own | (environment or {}),
                stdout=log,
                stderr=log,
            )

    def request(self, path, body=None, token=None):
        """The status and the body, or (None, b"") while nothing listens."""
        assert self.process.poll() is None, f"the daemon has exited:\n{self.log_file.read_text()}"
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        request = urllib.request.Request(f"http://{self.address}{path}", body, headers)
        try:
            with WITHOUT_PROXIES.open(request, timeout=60) as reply:
                return reply.status, reply.read()
        except urllib.error.HTTPError as refusal:
            with refusal:
                return refusal.code, refusal.read()
        except OSError:
            return None, b""

    def health(self):
        """The body of /readyz."""
        status, body = self.request("/readyz")
        return json.loads(body) if status else {"ok": False, "role": None, "problems": {}}

    def wait_for_role(self, role):
        def reached():
            health = self.health()
            return health["ok"] and health["role"] == role

        wait_until(reached, f"a ready {role}")
        return self

    def wait_for_problem(self, problem, saying=""):
        """Other causes may come first: on a busy machine, a first attempt can time out."""

        def is_shown():
            problems = self.health()["problems"]
            return problem in problems and saying in problems[problem]

        wait_until(is_shown, f"the problem {problem} to say {saying!r}")

    def ask(self, kind, token=None, **fields):
        question = json.dumps({"type": kind} | fields).encode()
        status, body = self.request("/v1/query", question, token)
        assert status == 200, body
        return json.loads(body)

    def samples(self):
        text = self.request("/metrics")[1].decode()
        return [each for family in text_string_to_metric_families(text) for each in family.samples]

    def metric(self, name, **labels):
        """The sum of the series that have these labels, or None if there is none."""
        values = [
            each.value
            for each in self.samples()
            if each.name == name and labels.items() <= each.labels.items()
        ]
        return sum(values) if values else None

    def wait_for_metric(self, name, value, **labels):
        wait_until(lambda: self.metric(name, **labels) == value, f"{name}{labels} to be {value}")

    def logs(self):
        return [json.loads(line) for line in self.log_file.read_text().splitlines()]

    def terminate(self):
        """SIGTERM; returns the exit status."""
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()
