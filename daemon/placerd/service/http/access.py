"""Who may use the routes under /v1."""

from contextlib import suppress
from contextvars import ContextVar
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from placerd.client.daemons import CELL_HEADER
from placerd.model.errors import shown
from placerd.model.values import Json
from placerd.service.http.replies import refusal
from placerd.service.http.tokens import Grant, Role, Tokens

ALLOWED: dict[str, tuple[Role, ...]] = {
    "query": ("read", "write"),
    "status": ("read", "write"),
    "decisions": ("read", "write"),
    "decision": ("read", "write"),
    "events": ("write",),
    "assignments": ("node",),
}
"""By the route's name, the roles besides `admin` that may use it."""

_NO_TOKEN = Grant(None, "read")
_GRANT = ContextVar[Grant]("grant")
_SET_A_TOKEN = "give the daemon a token (PLACERD_TOKEN or PLACERD_TOKEN_FILE)"
_SEND_THE_TOKEN = "send the daemon's token as `Authorization: Bearer TOKEN`"


def caller() -> Grant:
    """Of the request that is being handled, which the guard has let through."""
    return _GRANT.get(_NO_TOKEN)


class Access:
    """Without a token, this machine's own programs may do what the role `read` may."""

    def __init__(self, tokens: Tokens, cell: str) -> None:
        self.is_on_loopback = False  # closed until the sockets are known
        self._tokens = tokens
        self._cell = cell

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        refused = self.refusal(request) if request.path.startswith("/v1/") else None
        return await handler(request) if refused is None else refused

    async def name_cell(self, request: web.Request, reply: web.StreamResponse) -> None:
        if request.path.startswith("/v1/"):
            reply.headers[CELL_HEADER] = self._cell

    def rights(self) -> Json:
        """What a request that the guard let through may do, and whether a token would add to it."""
        grant = caller()
        return {
            "may_write": grant.role != "read",
            "has_token": self._tokens.are_set,
            "caller": {
                "name": grant.name,
                "role": grant.role,
                "owner": grant.owner,
                "labels": grant.labels,
            },
            "tokens_problem": self._tokens.problem(),
        }

    def refusal(self, request: web.Request) -> web.Response | None:
        if (meant := request.headers.get(CELL_HEADER, self._cell).strip()) != self._cell:
            error = f"this daemon serves the cell {self._cell}, not {shown(ascii(meant)[1:-1])}"
            return refusal(409, "wrong_cell", error)
        grant = _NO_TOKEN
        if self._tokens.are_set and (given := request.headers.get("Authorization")):
            scheme, _, token = given.partition(" ")
            found = self._tokens.find(token.strip())
            if found is None or scheme.lower() != "bearer":
                return _unauthorized(f"the token is wrong; {_SEND_THE_TOKEN}")
            grant = found
        elif need := self._need_for_a_token(request):
            return self.denial(grant, need)
        _GRANT.set(grant)
        return self._refusal_of_route(request, grant)

    def _refusal_of_route(self, request: web.Request, grant: Grant) -> web.Response | None:
        route = request.match_info
        if grant.role == "admin" or route.http_exception:
            return None
        name = route.route.name or ""
        if grant.role not in ALLOWED.get(name, ()):
            roles = " or ".join((*ALLOWED.get(name, ()), "admin"))
            return self.denial(grant, f"this route needs a token with the role {roles}")
        if grant.nodes and not grant.nodes(route["node"]):
            return self.denial(grant, f"this token is not for the node {shown(route['node'])}")
        return None

    def denial(self, grant: Grant, need: str) -> web.Response:
        if grant is not _NO_TOKEN:
            return refusal(403, "forbidden", need)
        if self._tokens.are_set:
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


def _unauthorized(error: str) -> web.Response:
    reply = refusal(401, "unauthorized", error)
    reply.headers["WWW-Authenticate"] = "Bearer"
    return reply
