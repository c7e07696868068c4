"""The HTTP API's replies."""

from typing import Any

import orjson
from aiohttp import web


def as_json(body: dict[str, Any], status: int) -> web.Response:
    return web.Response(body=orjson.dumps(body), status=status, content_type="application/json")


def answered(answer: dict[str, Any]) -> web.Response:
    return as_json(answer, 400 if answer.get("outcome") == "invalid" else 200)


def refusal(status: int, outcome: str, error: str, **more: object) -> web.Response:
    return as_json({"type": "answer", "outcome": outcome, "error": error, **more}, status)
