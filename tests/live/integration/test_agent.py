"""`placerd agent`."""

import os
import shutil
import signal

import psutil
import pytest
from typer.testing import CliRunner

from placerd.agent.labels import LabelError, read_labels
from placerd.cli import app
from placerd.local.server import HOST, free_port
from tests.support import wait_until
from tests.support.command import running
from tests.support.proxy import Proxy


def test_the_agent_waits_for_kafka_reports_this_machine_and_stops_cleanly(cell, tmp_path):
    (tmp_path / "labels").write_text("zone=a\ndisk=ssd\n")
    proxy = Proxy(int(cell.servers.kafka.rpartition(":")[2]))
    flags = "--node=here", f"--labels-file={tmp_path}/labels", "--label=zone=b", "--interval=0.1"
    where = {"PLACERD_KAFKA": f"{HOST}:{proxy.port}", "PLACERD_CELL": cell.name}
    with running("agent", *flags, **where) as agent:
        daemon = cell.start_leader()
        assert "cannot connect to Kafka" in agent.stderr.readline()
        with proxy:
            assert "reporting as 'here'" in agent.stderr.readline()
            [node] = wait_until(lambda: daemon.ask("query.nodes")["nodes"], "the node")
            wait_until(lambda: daemon.ask("query.nodes")["nodes"] != [node], "another heartbeat")
            agent.send_signal(signal.SIGTERM)
            assert (agent.communicate(timeout=60), agent.returncode) == (("", ""), 0)
    assert node["labels"] == {"zone": "b", "disk": "ssd"}
    assert node["capacity"]["cpu"] == os.cpu_count()
    assert node["capacity"]["memory"] == psutil.virtual_memory().total
    assert 0 < node["disk_free"] <= node["capacity"]["disk"] <= shutil.disk_usage("/").total
    assert {"load1", "cpu_percent", "memory_percent"} <= node["metrics"].keys()


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--node=", "node: must be"),
        ("--cell=a.b", "cell: it names topics"),
        ("--kafka=nowhere", "kafka: expected host:port"),
        ("--label=zone", "--label: expected KEY=VALUE"),
        ("--label=note=" + "x" * 300, "labels.note"),
    ],
    ids=range(5),
)
def test_a_bad_flag_ends_the_agent_with_its_cause(flag, message, monkeypatch):
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)
    result = CliRunner().invoke(app, ["agent", f"--kafka={HOST}:{free_port()}", flag])
    assert (result.exit_code, message in result.output) == (2, True), result.output


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_labels_file_is_read_as_people_save_and_type_it(tmp_path, encoding):
    text = '# rack 4\r\n\r\n zone = a # east\r\nos="Debian #12" # new\r\nx.io/spare=\r\nzone=a'
    (tmp_path / "labels").write_bytes(text.encode(encoding))
    expected = {"zone": "a", "os": "Debian #12", "x.io/spare": ""}
    assert read_labels(tmp_path / "labels", []) == expected


@pytest.mark.parametrize(
    "line", ["zone: a", "zone=b", "Zone=a", "export disk=ssd", 'os="x', "os=x,disk=ssd", "=a"]
)
def test_a_doubtful_line_is_named(tmp_path, line):
    (tmp_path / "labels").write_text(f"zone=a\n{line}\n")
    with pytest.raises(LabelError, match="labels, line 2: "):
        read_labels(tmp_path / "labels", [])
