"""Redis URLs. redis-py reads those of one server; this adds several servers and password files."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

from redis.asyncio.connection import Connection, parse_url
from redis.credentials import CredentialProvider
from redis.exceptions import AuthenticationError

from placerd_consumers.addresses import host_and_port
from placerd_consumers.credentials import read_password, tls_context

Address = tuple[str, int]

_PERCENT = "with any '/', '?' or '#' in a password percent-encoded"
_EXAMPLES = {
    "": "redis://user:password@host:6379/0",
    "sentinel": "redis+sentinel://user:password@host:26379,host:26379/NAME",
    "cluster": "redis+cluster://user:password@host:6379,host:6379",
}


@dataclass(frozen=True)
class RedisUrl:
    topology: str  # "sentinel", "cluster", or empty for one server
    servers: list[Address]
    primary_name: str
    options: dict[str, Any] = field(repr=False)
    sentinel_options: dict[str, Any] = field(repr=False)

    def check_files(self) -> None:
        """Raise ValueError if a file that the URL names cannot be used."""
        for options in (self.options, self.sentinel_options):
            if login := options.get("credential_provider"):
                read_password(login.file)
        files = [self.options.get(f"ssl_{name}") for name in ("ca_certs", "certfile", "keyfile")]
        if any(files) and "ssl_password" not in self.options:
            tls_context(*files)


class _PasswordFile(CredentialProvider):
    """Read for each new connection, so that a password can change without a restart."""

    def __init__(self, user: str | None, file: str) -> None:
        self.file = file
        self._user = user or "default"

    def get_credentials(self) -> tuple[str, str]:
        try:
            return self._user, read_password(self.file)
        except ValueError as error:
            raise AuthenticationError(str(error)) from None

    async def get_credentials_async(self) -> tuple[str, str]:
        return self.get_credentials()


def parse(url: str) -> RedisUrl:
    """Raises ValueError, whose message quotes no part of the URL."""
    topology = url.partition("://")[0].lower().partition("+")[2]
    try:
        servers, name, options = _split(url, topology)
    except ValueError:  # its message may quote the password
        example = _EXAMPLES.get(topology, " or ".join(_EXAMPLES.values()))
        raise ValueError(f"expected a URL like {example}, {_PERCENT}") from None
    sentinel = {k: v for k, v in options.items() if k.startswith(("ssl_", "connection_class"))}
    if topology == "sentinel":
        sentinel |= _take_login(options, "sentinel_")
    options |= _take_login(options, "")
    _check_options(options)
    return RedisUrl(topology, servers, name, options, sentinel)


def _split(url: str, topology: str) -> tuple[list[Address], str, dict[str, Any]]:
    if topology not in _EXAMPLES:
        raise ValueError
    # urlsplit refuses a list of IPv6 addresses, so the servers are cut out first.
    scheme, _, rest = url.partition("://")
    authority = rest.partition("/")[0].partition("?")[0]
    login, at, listed = authority.rpartition("@")
    tail = urlsplit(f"//host{rest.removeprefix(authority)}")
    if "#" in authority or "@" in tail.path + tail.query + tail.fragment:
        raise ValueError
    if not topology:
        return [], "", dict(parse_url(url))
    name, _, database = tail.path.strip("/").partition("/")
    if bool(name) != (topology == "sentinel") or scheme.lower().startswith("unix"):
        raise ValueError
    single = f"{scheme.partition('+')[0]}://{login}{at}/{int(database or 0)}?{tail.query}"
    servers = [host_and_port(each.strip()) for each in listed.split(",")]
    return servers, unquote(name), dict(parse_url(single))


def _take_login(options: dict[str, Any], prefix: str) -> dict[str, Any]:
    user, password, file = (
        options.pop(prefix + name, None) for name in ("username", "password", "password_file")
    )
    if password and file:
        raise ValueError(f"give a {prefix}password or a {prefix}password_file, not both")
    if file:
        return {"credential_provider": _PasswordFile(user, file)}
    return {"username": user, "password": password}


def _check_options(options: dict[str, Any]) -> None:
    arguments = dict(options)
    arguments.pop("max_connections", None)
    try:
        arguments.pop("connection_class", Connection)(**arguments)
    except Exception:  # a password with a bare '&' would be quoted as the name of an option
        raise ValueError(
            "an option after '?' is unknown or has a bad value; those that start with ssl_ need "
            "rediss, and those that start with sentinel_ need +sentinel"
        ) from None
