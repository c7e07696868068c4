"""Bad settings for a connection are refused at the start, by name and without the secret."""

import traceback

import pytest
from typer.testing import CliRunner

from placerd.cli import app
from placerd.client import Client, SettingsError
from placerd.service.settings import load_settings
from placerd.store.url import parse
from placerd_consumers.credentials import read_password
from tests.support.certificates import openssl

LOGIN = {"kafka_sasl": "plain", "kafka_user": "me"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"kafka_password": "hunter2"}, "also needs kafka_sasl, and kafka_user"),
        (LOGIN, "also needs kafka_password or kafka_password_file"),
        (LOGIN | {"kafka_password": "hunter2", "kafka_password_file": "x"}, "not both"),
        (LOGIN | {"kafka_password": ["hunter2"]}, "kafka_password: "),
        (LOGIN | {"kafka_password_file": "absent"}, "password file absent: No such file"),
        ({"kafka_sasl": "gssapi"}, "one of PLAIN, SCRAM-SHA-256, SCRAM-SHA-512"),
        ({"kafka_key_file": "x"}, "needs kafka_cert_file"),
        ({"kafka_ca_file": __file__}, "as PEM certificates"),
        ({"kafka_cert_file": "absent"}, "absent as a PEM certificate and its key: No such file"),
        ({"redis": "redis+sentinel://:hunter2@a:1,b:2"}, "host:26379/NAME"),
        ({"redis": "redis+sentinel://:hunter2/x@a:1/name"}, "percent-encoded"),
        ({"redis": "redis+cluster://:hunter2@a:1/3"}, "like redis+cluster://"),
        ({"redis": "redis+cluster://:hunter2@a:1,b"}, "like redis+cluster://"),
        ({"redis": "redis+ring://:hunter2@a:1"}, "or redis+sentinel://"),
        ({"redis": "redis://:hunter2@a?password_file=x"}, "not both"),
        ({"redis": "redis://a?password=x&hunter2=y"}, "unknown"),
        ({"redis": "redis://a?ssl_ca_certs=x"}, "need rediss"),
        ({"redis": "redis://a?password_file=absent"}, "redis: cannot read the password file"),
        ({"redis": "rediss://a?ssl_ca_certs=absent"}, "redis: cannot read absent as PEM"),
        ({"redis_replicas": -1}, "redis_replicas: "),
    ],
    ids=range(20),
)
def test_a_bad_setting_is_named_and_no_password_is_shown(flags, cause):
    with pytest.raises(SettingsError) as raised:
        load_settings(flags).check_redis_files()
    assert cause in str(raised.value)
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("command", ["run", "alerts", "agent"])
def test_each_command_stops_at_a_file_that_it_cannot_read(command):
    result = CliRunner().invoke(app, [command, "--set", "kafka_ca_file=absent.pem"])
    assert (result.exit_code, "cannot read absent.pem" in result.stderr) == (2, True)


def test_an_encrypted_key_is_named_and_not_prompted_for(authority, tmp_path):
    key = tmp_path / "key.pem"
    openssl("pkey", "-in", authority.key, "-aes128", "-passout", "pass:hunter2", "-out", key)
    with pytest.raises(SettingsError, match="is encrypted"):
        load_settings({"kafka_cert_file": authority.cert, "kafka_key_file": key})


def test_a_client_skips_the_daemons_settings_but_not_a_misspelt_one_for_kafka(tmp_path):
    file = tmp_path / "placerd.toml"
    file.write_text("lease_s = 5\nkafka_tsl = true\n")
    with pytest.raises(SettingsError, match="no setting 'kafka_tsl'; the nearest is 'kafka_tls'"):
        Client.from_settings(file)


@pytest.mark.parametrize(
    "content", [b"", b"a\nb", "hunter2".encode("utf-16"), b"x" * 4097], ids=len
)
def test_a_doubtful_password_file_is_refused(tmp_path, content):
    (tmp_path / "password").write_bytes(content)
    with pytest.raises(ValueError, match="must hold one line"):
        read_password(tmp_path / "password")


def test_a_url_may_list_ipv6_sentinels_and_name_a_database():
    url = parse("Redis+Sentinel://me:a%2Cb@[::1]:1, [::2]:2/my%20cell/3")
    assert (url.servers, url.primary_name) == ([("::1", 1), ("::2", 2)], "my cell")
    assert url.options == {"username": "me", "password": "a,b", "db": 3}
    assert url.sentinel_options["password"] is None
