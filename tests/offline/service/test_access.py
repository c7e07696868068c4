import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from placerd.service.http.access import Access, is_loopback
from placerd.service.http.tokens import Tokens
from placerd.service.settings import SettingsError, load_settings

RIGHT = {"Authorization": "Bearer sesame"}


@pytest.mark.parametrize(
    ("token", "on_loopback", "path", "headers", "status"),
    [
        (None, True, "/v1/query", {}, 200),
        (None, True, "/v1/query", {"Host": "[::1]:1"}, 200),
        (None, True, "/v1/query", {"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        (None, True, "/v1/query", {"Origin": "http://127.0.0.1:3000"}, 403),
        (None, True, "/v1/query", {"Origin": "null"}, 403),
        (None, True, "/v1/query", {"Host": "page.test", "Origin": "http://page.test"}, 403),
        (None, True, "/v1/query", {"Host": "127.0.0.1.page.test"}, 403),
        (None, True, "/v1/query", {"Host": "["}, 403),
        (None, True, "/v1/events", RIGHT, 403),
        (None, False, "/v1/query", {}, 403),
        (None, False, "/metrics", {"Host": "daemon.test"}, 200),
        (None, False, "/readyz", {}, 200),
        ("sesame", True, "/v1/query", {}, 200),
        ("sesame", True, "/v1/query", {"Host": "page.test"}, 401),
        ("sesame", True, "/v1/events", {}, 401),
        ("sesame", True, "/v1/events", {"Authorization": "Basic sesame"}, 401),
        ("sesame", True, "/v1/events", {"Authorization": "Bearer s\u00e9same"}, 401),
        ("sesame", True, "/v1/events", {"Authorization": "bearer  sesame"}, 200),
        ("sesame", False, "/v1/query", {}, 401),
        ("sesame", False, "/v1/query", RIGHT | {"Host": "daemon.test"}, 200),
        ("sesame", False, "/healthz", {}, 200),
    ],
)
async def test_who_gets_through(token, on_loopback, path, headers, status):
    async def handler(_request):
        return web.Response()

    access = Access(Tokens(token), "main")
    access.is_on_loopback = on_loopback
    request = make_mocked_request("POST", path, {"Host": "127.0.0.1:9464"} | headers)
    request.match_info.route.name = path.rpartition("/")[2]
    assert (await access.guard(request, handler)).status == status


def test_a_wildcard_address_is_not_loopback():
    hosts = ["0.0.0.0", "::", "192.0.2.1", "127.0.0.2", "::1"]
    assert list(filter(is_loopback, hosts)) == ["127.0.0.2", "::1"]


@pytest.mark.parametrize("content", [None, b"\n", b"hunter2 x", b"hunter2\xe9"])
def test_an_unusable_token_file_is_named_and_not_quoted(tmp_path, content):
    if content:
        (tmp_path / "secret").write_bytes(content)
    with pytest.raises(SettingsError, match=r"token_file .*secret") as refusal:
        load_settings({"token_file": tmp_path / "secret"}).read_token()
    assert "hunter2" not in str(refusal.value)


def test_a_token_is_hidden_and_has_one_source():
    settings = load_settings({"token": "hunter2", "token_file": "secret"})
    assert "hunter2" not in repr(settings)
    with pytest.raises(SettingsError, match="not both"):
        settings.read_token()
