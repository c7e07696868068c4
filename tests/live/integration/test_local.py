"""The launcher, and `placerd dev`."""

import json
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psutil
import pytest
import redis
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from placerd.local import KafkaServer, LocalError, RedisServer
from placerd.local.cache import installed
from placerd.local.server import HOST, free_port, is_free
from tests.support import LiveCell, place
from tests.support.api import post
from tests.support.command import descendants, running, wait_until_gone


def test_servers_only_prints_one_line_and_cleans_up_on_sigterm(tmp_path):
    with running("dev", "--servers-only", TMPDIR=str(tmp_path)) as dev:
        addresses = json.loads(dev.stdout.readline())
        assert addresses.keys() == {"kafka", "redis"}
        with redis.from_url(addresses["redis"]) as client:
            assert client.ping()
        assert (
            AdminClient({"bootstrap.servers": addresses["kafka"]}).list_topics(timeout=60).brokers
        )
        children = descendants(dev)
        bound = {c.laddr.ip for p in children for c in p.net_connections() if c.status == "LISTEN"}
        assert {address.removeprefix("::ffff:") for address in bound} == {HOST}
        assert list(tmp_path.iterdir())

        dev.send_signal(signal.SIGTERM)
        assert dev.communicate(timeout=60)[0] == ""
        assert dev.returncode == 0
    assert not any(child.is_running() for child in children)
    assert not list(tmp_path.iterdir())


def test_dev_answers_requests_and_no_child_outlives_a_sigkill(tmp_path):
    ports = [f"--{name}-port={free_port()}" for name in ("kafka", "redis", "http")]
    with running("dev", *ports, TMPDIR=str(tmp_path), PLACERD_CELL="lab") as dev:
        printed = dict(dev.stdout.readline().strip().split("=") for _ in range(5))
        servers = SimpleNamespace(kafka=printed["PLACERD_KAFKA"], redis=printed["PLACERD_REDIS"])
        assert printed["PLACERD_CELL"] == "lab"
        with LiveCell(servers, tmp_path) as cell:
            cell.name = "lab"
            assert cell.decide(place("web"))["outcome"] == "rejected"  # there is no node yet
        address, token = printed["PLACERD_HTTP"], printed["PLACERD_TOKEN"]
        assert post(address, "/v1/events", place("db"), token)[1]["outcome"] == "rejected"
        children = descendants(dev)
        assert "java" in {child.name() for child in children}
        dev.kill()
        wait_until_gone(children)


def test_a_grandchild_ends_with_a_killed_parent_even_while_stopped(tmp_path):
    script = (
        "import pathlib, sys; from placerd.local.process import Child\n"
        "child = Child(['sh', '-c', 'sleep 600 & echo $!; wait'], pathlib.Path('/dev/stdout'))\n"
        "sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as parent:
        grandchild = psutil.Process(int(parent.stdout.readline()))
        grandchild.suspend()
        family = descendants(parent)
        parent.kill()
    assert grandchild in family
    wait_until_gone(family)


def test_kafka_keeps_its_data_and_extra_listener_across_a_crash(tmp_path):
    sasl_port = free_port()
    login = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_app="pw";'
    config = {
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": login,
    }
    client = {
        "bootstrap.servers": f"{HOST}:{sasl_port}",
        "security.protocol": "SASL_PLAINTEXT",
        "sasl.mechanism": "PLAIN",
        "sasl.username": "app",
        "sasl.password": "pw",
    }

    def append():
        offsets, producer = [], Producer(client)
        producer.produce("kept", b"x", on_delivery=lambda _, sent: offsets.append(sent.offset()))
        producer.flush(60)
        return offsets

    with KafkaServer(tmp_path, listeners={"SASL_PLAINTEXT": sasl_port}, config=config) as kafka:
        admin = AdminClient({"bootstrap.servers": kafka.address})
        admin.create_topics([NewTopic("kept", 1, 1)])["kept"].result(60)
        del admin
        assert append() == [0]
        kafka.kill()
        assert is_free(kafka.port)
        kafka.start()
        assert append() == [1]


@pytest.mark.parametrize("end", [RedisServer.stop, RedisServer.kill])
def test_redis_keeps_its_data_and_takes_new_config_on_a_restart(tmp_path, end):
    with RedisServer(tmp_path / "a folder") as server:
        with redis.from_url(server.url) as client:
            client.set("key", "kept")
        end(server)
        assert is_free(server.port)
        server.config["requirepass"] = "pw"
        server.start()
        with redis.from_url(server.url) as client, pytest.raises(redis.AuthenticationError):
            client.get("key")
        with redis.from_url(server.url, password="pw") as client:
            assert client.get("key") == b"kept"


def test_a_server_that_cannot_start_shows_its_log(tmp_path):
    with pytest.raises(LocalError, match=r"(?s)Redis exited with status 1.*no-such-option"):
        RedisServer(tmp_path, config={"no-such-option": 1}).start()


@pytest.mark.parametrize("flag", ["--redis-port", "--http-port"])
def test_a_taken_port_is_named_without_a_traceback(flag):
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
        with running("dev", flag, str(port)) as dev:
            errors = dev.communicate(timeout=60)[1]
    assert dev.returncode == 1
    assert errors.endswith(f"cannot listen on {HOST}:{port}: the port is taken\n")


def test_concurrent_first_installs_run_once(tmp_path, monkeypatch):
    monkeypatch.setenv("PLACERD_CACHE", str(tmp_path))
    installs = []

    def install(folder):
        installs.append(folder)
        time.sleep(0.2)  # the window in which the others arrive
        (folder / "program").write_text("whole")

    with ThreadPoolExecutor(4) as threads:
        seen = threads.map(lambda _: (installed("tool", install) / "program").read_text(), range(4))
        assert list(seen) == ["whole"] * 4
    assert installs == [tmp_path / "tool"]


def test_an_interrupted_install_starts_again_from_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("PLACERD_CACHE", str(tmp_path))

    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        installed("tool", interrupted)
    folder = installed("tool", lambda folder: (folder / "whole").touch())
    assert [file.name for file in folder.glob("[!.]*")] == ["whole"]
