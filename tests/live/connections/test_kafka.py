"""TLS, SASL and compression, on one Kafka with a port for each way in."""

import json
import traceback
from types import SimpleNamespace

import confluent_kafka
import pytest

from placerd.client import Client, Connection, Security, Timeout
from placerd.local import KafkaServer
from placerd.local.server import HOST, free_port
from placerd_consumers import KafkaUnavailable
from tests.live.alerts.support import Hooks, RouterProcess
from tests.live.connections.passwords import RIGHT, WRONG, assert_discreet, password_file
from tests.support import LiveCell, heartbeat, place, wait_until
from tests.support.command import running

CODECS = {"gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}
SCRAM = "SCRAM-SHA-256", "SCRAM-SHA-512"


@pytest.fixture(scope="module")
def kafka(tmp_path_factory, authority):
    """SSL wants a client certificate. SASL_PLAINTEXT offers only SCRAM-SHA-256."""
    ports = {name: free_port() for name in ("SSL", "SASL_SSL", "SASL_PLAINTEXT")}
    module = "org.apache.kafka.common.security"
    plain = f'{module}.plain.PlainLoginModule required user_placerd="{RIGHT}";'
    scram = f"{module}.scram.ScramLoginModule required;"
    config = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": authority.key_and_cert,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": authority.ca,
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(["PLAIN", *SCRAM]),
        "listener.name.sasl_ssl.plain.sasl.jaas.config": plain,
        **{f"listener.name.sasl_ssl.{each.lower()}.sasl.jaas.config": scram for each in SCRAM},
        "listener.name.sasl_plaintext.sasl.enabled.mechanisms": SCRAM[0],
        "listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config": scram,
        "connection.failed.authentication.delay.ms": 0,
    }
    users = [f"--add-scram={each}=[name=placerd,password={RIGHT}]" for each in SCRAM]
    folder = tmp_path_factory.mktemp("kafka")
    with KafkaServer(folder, listeners=ports, config=config, format_args=users) as server:
        server.at = {name: f"{HOST}:{port}" for name, port in ports.items()}
        server.at["PLAINTEXT"] = server.address
        yield server


@pytest.fixture
def cell(kafka, servers, tmp_path):
    with LiveCell(SimpleNamespace(kafka=kafka.address, redis=servers.redis), tmp_path) as live:
        yield live


def login(sasl, password=RIGHT):
    return {"sasl": sasl, "user": "placerd", "password": password}


async def test_one_file_of_settings_serves_every_program(cell, kafka, authority, tmp_path):
    secret, config = password_file(tmp_path, WRONG), tmp_path / "placerd.toml"
    settings = {
        "kafka": kafka.at["SASL_SSL"],
        "kafka_ca_file": authority.ca,
        "kafka_sasl": "scram-sha-512",
        "kafka_user": "placerd",
        "kafka_password_file": secret,
        "cell": cell.name,
        "log_level": "debug",
    }
    config.write_text("".join(f'{name} = "{value}"\n' for name, value in settings.items()))
    flags = f"--config={config}", "--node=here", "--interval=0.1"
    with Hooks() as hooks, running("agent", *flags) as agent:
        daemon = cell.start(config=config, kafka="")
        router = RouterProcess(tmp_path / "router.log", config=config, alertmanagers=hooks.url)
        cell.daemons.append(router)
        refusal = "refused the user 'placerd' or the password"
        daemon.wait_for_problem("kafka", saying=refusal)
        said = agent.stderr.readline()
        if "Kafka at" not in said:  # on a busy machine the first heartbeat times out sooner
            said += agent.stderr.readline()
        assert refusal in said
        wait_until(lambda: refusal in router.log_file.read_text(), "the router's complaint")
        assert_discreet(daemon, router)

        password_file(tmp_path, RIGHT)
        daemon.wait_for_role("leader")
        async with Client.from_settings(config) as client:
            decision = await client.place("web", movable=False, wait_s=60)
            assert decision.placements[0].node == "here"
            await client.drain("here")
        wait_until(lambda: "drain_blocked" in str(hooks.posts), "the router's alert")
        assert_discreet(daemon, router)
        agent.terminate()
        assert "hunter2" not in said + agent.stderr.read()


def test_a_daemon_with_a_client_certificate_reads_every_codec(cell, kafka, authority):
    daemon = cell.start_leader(
        kafka=kafka.at["SSL"],
        kafka_ca_file=authority.ca,
        kafka_cert_file=authority.cert,
        kafka_key_file=authority.key,
    )
    cell.register(daemon, heartbeat("a"))
    for codec in CODECS:
        options = {"bootstrap.servers": kafka.address, "compression.type": codec}
        producer = confluent_kafka.Producer(options)
        # librdkafka does not compress what would not get smaller.
        producer.produce(cell.topic("requests"), json.dumps(place(codec)) + " " * 2000)
        assert producer.flush(60) == 0
        assert cell.answer(codec)["outcome"] == "placed"
    [segment] = (kafka.folder / "data" / f"{cell.topic('requests')}-0").glob("*.log")
    assert list(codecs_in(segment.read_bytes())) == list(CODECS.values())


def codecs_in(segment):
    """A batch has its length at byte 8, and its codec in the last bits of byte 22."""
    while segment:
        yield segment[22] & 7
        segment = segment[12 + int.from_bytes(segment[8:12]) :]


async def test_a_client_may_log_in_by_any_mechanism(cell, kafka, authority):
    plain = {f"kafka_{name}": value for name, value in login("PLAIN").items()}
    tls = {"kafka": kafka.at["SASL_SSL"], "kafka_ca_file": authority.ca}
    daemon = cell.start_leader(**tls, **plain, log_level="debug")
    cell.register(daemon, heartbeat("a"))
    ways = [("SASL_SSL", Security(ca_file=authority.ca, **login(each))) for each in SCRAM]
    ways += [
        ("SASL_PLAINTEXT", Security(**login(SCRAM[0]))),
        ("SSL", Security(ca_file=authority.ca, cert_file=authority.key_and_cert)),
    ]
    for number, (port, security) in enumerate(ways):
        async with Client(Connection(kafka.at[port], security=security), cell=cell.name) as client:
            assert (await client.place(f"web-{number}")).ok
    assert_discreet(daemon)


@pytest.mark.parametrize(
    ("port", "trusts", "security", "cause"),
    [
        ("SASL_SSL", "ours", login("PLAIN", WRONG), "refused the user 'placerd' or the password"),
        ("SASL_SSL", "ours", login(SCRAM[0], WRONG), "refused the user 'placerd' or the password"),
        ("SASL_SSL", "theirs", login("PLAIN"), "certificate is not trusted"),
        ("SASL_SSL", None, login("PLAIN") | {"tls": True}, "certificate is not trusted"),
        ("SASL_SSL", "ours", {}, "want a login"),
        ("SASL_SSL", None, login("PLAIN"), "want TLS"),
        ("SASL_PLAINTEXT", None, login("PLAIN"), "does not offer PLAIN"),
        ("SSL", "ours", {}, "want a client certificate"),
        ("SSL", "ours", {"cert_file": "theirs"}, "want a client certificate it trusts"),
        ("PLAINTEXT", "ours", {}, "not speak TLS"),
        ("PLAINTEXT", None, login("PLAIN"), "takes no login"),
    ],
    ids=range(11),
)
async def test_a_refusal_names_its_cause(kafka, authority, stranger, port, trusts, security, cause):
    if "cert_file" in security:
        security = {"cert_file": stranger.key_and_cert}
    ca = {"ours": authority.ca, "theirs": stranger.ca, None: None}[trusts]
    connection = Connection(kafka.at[port], 60, Security(ca_file=ca, **security))
    with pytest.raises(KafkaUnavailable, match=cause):
        async with connection.admin():
            pass


async def test_a_certificate_for_another_name_is_refused(kafka, authority):
    address = kafka.at["SASL_SSL"].replace(HOST, "localhost")
    with pytest.raises(KafkaUnavailable, match="not valid for 'localhost'"):
        async with Connection(address, 60, Security(ca_file=authority.ca)).admin():
            pass


async def test_a_clients_error_names_the_cause_and_not_the_password(kafka, authority):
    security = Security(ca_file=authority.ca, **login("PLAIN", WRONG))
    connection = Connection(kafka.at["SASL_SSL"], security=security)
    async with Client(connection, timeout_s=0.1) as client:
        for _ in range(600):
            with pytest.raises(Timeout, match="never sent") as raised:
                await client.place("web")
            if raised.value.__cause__:
                break
    assert "refused the user" in str(raised.value)
    trace = "".join(traceback.format_exception(raised.value))
    assert "hunter2" not in trace + repr(connection)
