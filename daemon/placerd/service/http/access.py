"""Who may use the routes under /v1."""

import hashlib
import hmac
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from placerd.service.http.replies import refusal

_SET_A_TOKEN = "give the daemon a token (PLACERD_TOKEN or PLACERD_TOKEN_FILE)"
_SEND_THE_TOKEN = "send the daemon's token as `Authorization: Bearer TOKEN`"


class Access:
    """The token opens everything. Without it, this machine's own programs may ask questions."""

    def __init__(self, token: str | None) -> None:
        self.is_on_loopback = False  # closed until the sockets are known
        self._digest = _digest(token) if token else None

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        refused = self._refusal(request) if request.path.startswith("/v1/") else None
        return await handler(request) if refused is None else refused

    def rights(self, request: web.Request) -> dict[str, bool]:
        """What a request that the guard let through may do, and whether a token would add to it."""
        has_token = self._digest is not None
        may_write = has_token and bool(request.headers.get("Authorization"))
        return {"may_write": may_write, "has_token": has_token}

    def _refusal(self, request: web.Request) -> web.Response | None:
        if self._digest and (given := request.headers.get("Authorization")):
            scheme, _, token = given.partition(" ")
            is_right = hmac.compare_digest(_digest(token.strip()), self._digest)
            if is_right and scheme.lower() == "bearer":
                return None
            return _unauthorized(f"the token is wrong; {_SEND_THE_TOKEN}")
        need = self._need_for_a_token(request)
        if need is None:
            return None
        if self._digest:
            return _unauthorized(f"{need}; {_SEND_THE_TOKEN}")
        return refusal(403, "forbidden", f"{need}, and none is set; {_SET_A_TOKEN}")

    def _need_for_a_token(self, request: web.Request) -> str | None:
        if not self.is_on_loopback:
            return "the daemon listens beyond loopback, so all of /v1 needs a token"
        if request.path != "/v1/query" and request.method not in ("GET", "HEAD"):
            return "sending events needs a token"
        # A page can point a name of its own at 127.0.0.1, and is then of the same origin.
        if not _names_loopback(request.host):
            return "a Host other than localhost or a loopback address needs a token"
        own_origin = f"http://{request.host}".lower()
        if request.headers.get("Origin", own_origin).lower() != own_origin:
            return "a request from a page of another Origin needs a token"
        return None


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _names_loopback(host_header: str) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit(f"//{host_header}").hostname or "")
    return False


def _digest(token: str) -> bytes:
    """Digests have one length, so the time of a comparison does not tell the token's."""
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _unauthorized(error: str) -> web.Response:
    reply = refusal(401, "unauthorized", error)
    reply.headers["WWW-Authenticate"] = "Bearer"
    return reply
