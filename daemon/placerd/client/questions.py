"""Asks a daemon a question over HTTP."""

from collections.abc import Mapping
from typing import Any

import aiohttp
import orjson

from placerd.client.errors import QueryFailed
from placerd.model.values import Json


async def ask(
    address: str, token: str | None, question: Mapping[str, Any], timeout_s: float
) -> Json:
    url = (address if "://" in address else f"http://{address}").rstrip("/") + "/v1/query"
    headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(timeout_s)) as http,
            http.post(url, data=orjson.dumps(dict(question)), headers=headers) as reply,
        ):
            body = await reply.read()
    except (aiohttp.ClientError, TimeoutError) as error:
        cause = str(error) or f"no answer within {timeout_s:g} s"
        raise QueryFailed(f"cannot ask {url}: {cause}") from None
    try:
        answer: Json = orjson.loads(body)
        if reply.ok and answer["type"] == "answer":
            return answer
        cause = answer["error"]
    except (ValueError, LookupError, TypeError):
        cause = "that is not a placerd daemon's reply"
    raise QueryFailed(f"{url} answered {reply.status}: {cause}")
