import pytest

from placerd.service.settings import Settings, SettingsError, load_settings


def test_flags_win_over_the_environment_and_that_over_the_file(tmp_path, monkeypatch):
    file = tmp_path / "placerd.toml"
    file.write_text('cell = "file"\nlease_s = 7\npartitions = 2\n')
    monkeypatch.setenv("PLACERD_CELL", "environment")
    monkeypatch.setenv("PLACERD_LEASE_S", "8")
    settings = load_settings({"cell": "flag"}, file)
    assert (settings.cell, settings.lease_s, settings.partitions) == ("flag", 8, 2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_is_read_as_people_save_and_type_it(tmp_path, encoding):
    file = tmp_path / "placerd.toml"
    file.write_bytes('\r\nLog-Level = "DEBUG"\r\n\r\nhttp = " [::1]:80 "\r\n'.encode(encoding))
    settings = load_settings({}, file)
    assert (settings.log_level, settings.http_address) == ("debug", ("::1", 80))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"lease": "5"}, "the nearest is 'lease_s'"),
        ({"lease_s": "nan"}, "lease_s"),
        ({"partitions": "0"}, "partitions: Input should be greater than 0"),
        ({"cell": "a}b"}, "cell: it names topics"),
        ({"http": "9464"}, "http: expected host:port"),
        ({"http": "localhost:70000"}, "http: expected host:port"),
        ({"kafka": "a:9092,b"}, "kafka: expected host:port"),
        ({"redis": "user:hunter2@host"}, "redis: expected a URL"),
        ({"redis": "redis://:hunter2/x@host"}, "percent-encoded"),
        ({"redis": "redis://:123/hunter2@host"}, "percent-encoded"),
    ],
)
def test_a_bad_setting_is_named_and_no_password_is_shown(flags, message):
    with pytest.raises(SettingsError) as refusal:
        load_settings(flags)
    assert message in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("content", [None, b"cell: main", b"cell = '\xe9'"])
def test_an_unreadable_file_is_named(tmp_path, content):
    file = tmp_path / "placerd.toml"
    if content:
        file.write_bytes(content)
    with pytest.raises(SettingsError, match=r"placerd\.toml as UTF-8 TOML"):
        load_settings({}, file)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("nodes = 10.000", "nodes: expected a whole number"),
        ('replication = "3.000"', "replication: expected a whole number"),
        ("redis_replicas = true", "redis_replicas: expected a number"),
        ("lease_s = true", "lease_s: expected a number"),
        ('log-level = "info"\nlog_level = "error"', "sets 'log_level' more than once"),
        pytest.param("a = " + "[" * 5000, "as UTF-8 TOML", id="deep"),
    ],
)
def test_an_ambiguous_file_is_refused(tmp_path, content, message):
    file = tmp_path / "placerd.toml"
    file.write_text(content)
    with pytest.raises(SettingsError, match=message):
        load_settings({}, file)


def test_the_docs_list_every_setting(request):
    manual = (request.config.rootpath / "docs" / "configuration.md").read_text()
    assert [name for name in Settings.model_fields if f"| `{name}` |" not in manual] == []
