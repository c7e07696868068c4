import pytest
from typer.testing import CliRunner

from placerd.cli import app
from placerd_consumers.alerts import parse_addresses


def test_urls_are_read_as_people_type_them():
    text = " http://a:9093/ ,, HTTPS://u:p%2Fw@b/am/api/v2/alerts,http://a:9093,http://[::1]:1\r\n"
    a, b, c = parse_addresses(text)
    assert [a.url, b.url, c.url] == ["http://a:9093", "https://b/am", "http://[::1]:1"]
    assert b.headers["Authorization"] == "Basic dTpwL3c="
    assert "Authorization" not in a.headers


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--alertmanagers", " "], "PLACERD_ALERTMANAGERS"),
        (["--alertmanagers", "127.0.0.1:1"], "URL 1 should look like"),
        (["--alertmanagers", "http://127.0.0.1:1,http://u:hunter2/x@b"], "URL 2 should look like"),
        (["--alertmanagers", "http://u:12,hunter2@b"], "percent-encoded"),
        (["--alertmanagers", "http://u:12#hunter2@b"], "percent-encoded"),
        (["--labels", "a.b,a-b"], "would both be named a_b"),
        (["--resend-s", "nan"], "from 0.1 to 300"),
        (["--http", "9465"], "expected host:port"),
        (["--cell", "a b"], "cell: it names topics"),
    ],
)
def test_a_bad_setting_is_named_and_no_password_is_shown(flags, cause):
    result = CliRunner().invoke(app, ["alerts", *flags], env={"PLACERD_ALERTMANAGERS": None})
    assert result.exit_code == 2
    assert cause in result.stderr
    assert "hunter2" not in result.output
