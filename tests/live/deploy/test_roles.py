"""The units' command lines and the containers' settings, each with only its role's Kafka rights."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import urllib.request
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from aiokafka.errors import GroupCoordinatorNotAvailableError
from confluent_kafka.admin import AdminClient

from placerd.client import Client
from placerd.local import RedisServer
from placerd.local.server import HOST, free_port
from placerd_consumers import KafkaUnavailable, Layout, Record, Writer, topic_name
from placerd_consumers.inspection import inspect_topics
from placerd_consumers.rights import refused_operations
from placerd_consumers.topics import NEEDED
from tests import CHECKOUT
from tests.live.deploy.files import SECRETS, image_settings, manifests, services, unit_arguments
from tests.live.deploy.secured import connection_as, login_variables, secured_kafka
from tests.support.runs import script
from tests.support.waiting import wait_until

pytestmark = pytest.mark.deploy
_WITHOUT_PROXIES = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class AlertSink(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.alerts += json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()


class Site:
    """The three programs. Only their addresses and the place of /etc/placerd are changed."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self.kafka = stack.enter_context(secured_kafka(folder / "kafka"))
        flags = services()["redis"]["command"][1:]
        config = {flag[2:]: value for flag, value in zip(flags[::2], flags[1::2], strict=True)}
        redis = stack.enter_context(RedisServer(folder / "redis", config=config))
        self.sink = stack.enter_context(HTTPServer((HOST, 0), AlertSink))
        self.sink.alerts = []
        Thread(target=self.sink.serve_forever, args=(0.05,)).start()
        stack.callback(self.sink.shutdown)
        self.http = {"run": f"{HOST}:{free_port()}", "alerts": f"{HOST}:{free_port()}"}
        (folder / "labels").write_text("zone=a\n")
        daemon = {"PLACERD_REDIS": redis.url, "PLACERD_HTTP": self.http["run"]}
        self._start("daemon", "placerd", services()["placerd-1"]["environment"] | daemon)
        router = {
            "PLACERD_ALERTMANAGERS": f"http://{HOST}:{self.sink.server_port}",
            "PLACERD_ALERTS_HTTP": self.http["alerts"],
        }
        self._start("alerts", "placerd-alerts", services()["alerts"]["environment"] | router)
        wait_until(lambda: self.get("run", "/readyz").get("role") == "leader", "a leader")
        script(folder / "run", f'touch "{folder}/ran-$PLACERD_WORKLOAD"; exec sleep 600')
        stack.callback(shutil.rmtree, folder / "state", ignore_errors=True)  # ends the replicas
        agent = {"PLACERD_HTTP": self.http["run"], "PLACERD_TOKEN": SECRETS["PLACERD_TOKEN"]}
        self._start("agent", "placerd-agent", agent)

    def _start(self, role, unit, settings):
        arguments = [
            word.replace("/etc/placerd", str(self.folder))
            .replace("%H", "host-1")
            .replace("/run/placerd-agent", str(self.folder / "state"))
            for word in unit_arguments(unit)
        ]
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PLACERD_")}
        environment = inherited | image_settings() | settings | {"PLACERD_KAFKA": self.kafka}
        environment |= login_variables(role, self.folder)
        command = [sys.executable, "-m", "placerd", *arguments]
        process = self._stack.enter_context(
            subprocess.Popen(command, env=environment, cwd=CHECKOUT)
        )
        self._stack.callback(process.kill)

    def get(self, program, path, body=None):
        """The JSON reply, or {} if there is no good one."""
        headers = {"Authorization": f"Bearer {SECRETS['PLACERD_TOKEN']}"}
        url = f"http://{self.http[program]}{path}"
        request = urllib.request.Request(url, body and json.dumps(body).encode(), headers)
        with suppress(OSError), _WITHOUT_PROXIES.open(request, timeout=60) as reply:
            return json.load(reply)
        return {}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ExitStack() as stack:
        yield Site(tmp_path_factory.mktemp("site"), stack)


async def test_every_role_can_do_its_work(site):
    asked = {"type": "query.nodes", "selector": {"zone": "a"}}
    wait_until(lambda: site.get("run", "/v1/query", asked)["nodes"], "the agent's node")
    async with Client(connection_as("producer", site.kafka)) as producer:
        assert (await producer.place("web", movable=False)).placements[0].node == "host-1"
    wait_until((site.folder / "ran-web").exists, "the agent to run it")
    async with Client(connection_as("operator", site.kafka)) as operator:
        assert (await operator.drain("host-1")).outcome == "applied"
    wait_until(lambda: "drain_blocked" in json.dumps(site.sink.alerts), "the router's alert")
    uncordon = {"type": "node.uncordon", "id": "by-http", "node": "host-1"}
    assert site.get("run", "/v1/events", uncordon)["outcome"] == "applied"
    assert not site.get("run", "/readyz")["problems"]


async def test_the_daemon_may_check_and_mend_its_topics(site):
    connection = connection_as("daemon", site.kafka)
    async with connection.admin() as admin:
        assert await admin.set_configs({"placerd.main.risks": {"segment.ms": "86400000"}})
        assert not (await inspect_topics(connection, admin, "main", Layout(), mend=False)).faults


@pytest.mark.parametrize(("role", "refused"), [("daemon", []), ("reader", ["Write", "Delete"])])
async def test_a_daemon_learns_which_rights_to_the_copy_it_lacks(site, role, refused):
    connection = connection_as(role, site.kafka)
    assert await refused_operations(connection, topic_name("main", "state")) == refused


@pytest.mark.parametrize(("role", "may_read"), [("agent", False), ("follower", True)])
async def test_an_agent_cannot_read_decisions(site, role, may_read):
    login = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN"}
    login |= {"sasl.username": role, "sasl.password": role, "bootstrap.servers": site.kafka}
    topic = topic_name("main", "decisions")
    assert (AdminClient(login).list_topics(topic, 60).topics[topic].error is None) == may_read


async def test_the_daemon_reports_its_positions_to_its_group(site):
    async def offsets(admin):
        with suppress(GroupCoordinatorNotAvailableError):  # until the first commit makes one
            return await admin.list_consumer_group_offsets("placerd.main")

    async with connection_as("daemon", site.kafka).admin() as admin, asyncio.timeout(60):
        while not await offsets(admin):  # noqa: ASYNC110
            await asyncio.sleep(0.05)


@pytest.mark.parametrize(
    ("role", "writable"),
    [
        ("agent", {"heartbeats"}),
        ("follower", {"heartbeats"}),
        ("producer", {"requests"}),
        ("operator", {"requests", "control"}),
        ("alerts", set()),
    ],
)
async def test_a_role_can_write_to_no_other_topic(site, role, writable):
    async with Writer.open(connection_as(role, site.kafka), "main") as writer:
        for topic in NEEDED.keys() - writable:
            with pytest.raises(KafkaUnavailable, match="TopicAuthorizationFailed"):
                await writer.write([Record(topic, b"key", b"{}")])


def test_the_probes_and_health_checks_pass(site):
    for deployment in (each for each in manifests() if each["kind"] == "Deployment"):
        [container] = deployment["spec"]["template"]["spec"]["containers"]
        for probe in (value for key, value in container.items() if key.endswith("Probe")):
            assert site.get(container["args"][0], probe["httpGet"]["path"])["ok"]
    for name, port in (("placerd-1", 9464), ("alerts", 9465)):
        service = services()[name]
        code = service["healthcheck"]["test"][-1]
        assert f"{HOST}:{port}" in code
        code = code.replace(f"{HOST}:{port}", site.http[service["command"][0]])
        subprocess.run([sys.executable, "-c", code], env={}, check=True, timeout=60)
