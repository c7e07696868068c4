"""Keeps one member of an Alertmanager cluster in step with the ledger."""

import asyncio
import time
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NoReturn
from urllib.parse import unquote_to_bytes, urlsplit

import aiohttp
import orjson
import structlog

from placerd_consumers.alerts.ledger import Ledger
from placerd_consumers.alerts.translation import Alert

BATCH_ALERTS = 500
TIMEOUT_S = 10
RETRY_S = 2

_PATH = "/api/v2/alerts"
_log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Address:
    """A member's base URL, with its credentials held apart so that no message can quote them."""

    url: str
    headers: dict[str, str] = field(repr=False)


def parse_addresses(text: str) -> list[Address]:
    """The members in a list of URLs separated by commas."""
    addresses = {}
    for number, url in enumerate(filter(None, map(str.strip, text.split(","))), start=1):
        try:
            address = _parse_address(url)
        except ValueError:  # its message may quote the password
            raise ValueError(
                f"Alertmanager URL {number} should look like http://user:password@host:9093, "
                "with any ',', '/', '?' or '#' in the password percent-encoded"
            ) from None
        addresses[address.url] = address
    if not addresses:
        raise ValueError("give each Alertmanager's URL in --alertmanagers or PLACERD_ALERTMANAGERS")
    return list(addresses.values())


def _parse_address(url: str) -> Address:
    parts = urlsplit(url)
    is_http = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    if not is_http or "@" in parts.path or parts.query or parts.fragment or len(url.split()) > 1:
        raise ValueError
    headers = {"Content-Type": "application/json"}
    if parts.username is not None:
        secret = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
        headers["Authorization"] = f"Basic {b64encode(secret).decode()}"
    host, prefix = parts.netloc.rpartition("@")[2], parts.path.rstrip("/").removesuffix(_PATH)
    return Address(f"{parts.scheme}://{host}{prefix}", headers)


class Member:
    """Has its own task, connection and place in the ledger, so that it holds up no other."""

    def __init__(self, address: Address, ledger: Ledger, resend_s: float) -> None:
        self.address = address
        self.delivered = 0
        self.failures = 0
        self.problem: str | None = None
        self.news = asyncio.Event()
        self._ledger = ledger
        self._resend_s = resend_s

    async def deliver_for_ever(self) -> NoReturn:
        resend_at = 0.0
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT_S)) as session:
            while True:
                self.news.clear()
                version = self._ledger.version
                if self.problem or time.monotonic() >= resend_at:
                    resend_at = time.monotonic() + self._resend_s
                    alerts = self._ledger.everything(self.delivered, datetime.now(UTC))
                else:
                    alerts = self._ledger.changes(self.delivered)
                self._note(await self._send(session, alerts))
                if self.problem:
                    await asyncio.sleep(min(RETRY_S, self._resend_s))
                    continue
                self.delivered = version
                with suppress(TimeoutError):
                    async with asyncio.timeout(resend_at - time.monotonic()):
                        await self.news.wait()

    async def _send(self, session: aiohttp.ClientSession, alerts: list[Alert]) -> str | None:
        """Return what went wrong. An empty list is sent too, since it shows a member is there."""
        problem = None
        for start in range(0, len(alerts) or 1, BATCH_ALERTS):
            try:
                status, reply = await self._post(session, alerts[start : start + BATCH_ALERTS])
            except (aiohttp.ClientError, OSError) as error:
                return str(error) or f"no answer within {TIMEOUT_S} s"
            if not 200 <= status < 300:
                problem = f"status {status}: {reply}"
                if status != 400:  # that is about this batch, and must not keep back the next
                    break
        return problem

    async def _post(self, session: aiohttp.ClientSession, alerts: list[Alert]) -> tuple[int, str]:
        now = datetime.now(UTC)
        async with session.post(
            self.address.url + _PATH,
            data=orjson.dumps([alert.posted(now) for alert in alerts]),
            headers=self.address.headers,
            allow_redirects=False,  # it would be followed with a GET, which succeeds
        ) as response:
            return response.status, (await response.content.read(200)).decode(errors="replace")

    def _note(self, problem: str | None) -> None:
        if problem and not self.problem:
            _log.warning("cannot deliver alerts", member=self.address.url, cause=problem)
        elif self.problem and not problem:
            _log.info("delivering alerts again", member=self.address.url)
        self.failures += bool(problem)
        self.problem = problem
