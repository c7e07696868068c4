"""The OpenAPI document: the daemon's HTTP routes, but for the console's files."""

from collections.abc import Iterable
from importlib.metadata import version

from placerd.client.daemons import CELL_HEADER
from placerd.model.catalogue import QUESTIONS, TYPES_BY_TOPIC
from placerd.model.values import Json
from placerd.schema.messages import answer_name, messages
from placerd.service.http.access import ALLOWED
from placerd.service.http.assignments import LONGEST_WAIT_S

_HOME = "#/components/schemas"
_REFUSALS = {
    400: "It is invalid.",
    401: "It needs a token, or the token is wrong.",
    403: "The token may not do this, or the daemon has none.",
    404: "There is no such thing.",
    409: f"`{CELL_HEADER}` names another cell.",
    413: "The body is over 1 MiB.",
    429: "Too many are under way.",
    503: "The daemon cannot answer now.",
    504: "No answer came in time, and it may yet take effect.",
}
_TEXT = {"type": "string"}
_SEQ = {"type": "integer", "minimum": 0}
_RULINGS = ("decision", "change", "preview")


def document() -> Json:
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "placerd",
            "version": version("placerd"),
            "description": "A daemon's HTTP routes. Replies may gain fields.",
        },
        "servers": [{"url": "http://127.0.0.1:9464"}],
        "paths": _probes() | _api(),
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": _schemas(),
        },
    }


def _schemas() -> Json:
    names = [*TYPES_BY_TOPIC["control"], *QUESTIONS, *map(answer_name, QUESTIONS), *_RULINGS]
    schemas: Json = {}
    for name in (*names, "ack", "refusal", "assignments", "health", "status", "decisions"):
        payload, definitions = messages(_HOME)[name]
        schemas |= {name: payload, **definitions}
    return schemas


def _json(names: Iterable[str]) -> Json:
    choices = [{"$ref": f"{_HOME}/{name}"} for name in names]
    return {"application/json": {"schema": {"anyOf": choices} if choices[1:] else choices[0]}}


def _parameter(place: str, name: str, schema: Json, meaning: str) -> Json:
    required = place == "path"
    return {
        "in": place,
        "name": name,
        "required": required,
        "schema": schema,
        "description": meaning,
    }


def _probes() -> Json:
    def probe(name: str, meaning: str) -> Json:
        answers = {"200": "It is.", "503": "It is not."}
        replies = {k: {"description": v, "content": _json(["health"])} for k, v in answers.items()}
        return {"get": {"operationId": name, "summary": meaning, "responses": replies}}

    text = {"description": "In Prometheus's format.", "content": {"text/plain": {"schema": _TEXT}}}
    metrics = {"operationId": "metrics", "summary": "The metrics.", "responses": {"200": text}}
    return {
        "/metrics": {"get": metrics},
        "/healthz": probe("healthz", "Whether the daemon is alive."),
        "/readyz": probe("readyz", "Whether it has the cell, and no problem."),
    }


def _operation(
    name: str,
    summary: str,
    answers: Iterable[str],
    refusals: Iterable[int] = (),
    parameters: Iterable[Json] = (),
    body: Iterable[str] = (),
) -> Json:
    """Of a route under /v1."""
    headers = {"headers": {CELL_HEADER: {"description": "The daemon's cell.", "schema": _TEXT}}}
    replies = {"200": {"description": "The answer.", "content": _json(answers)} | headers}
    for status in sorted({401, 403, 409, 429, *refusals}):
        shapes = ["refusal", *answers] if body and status == 400 else ["refusal"]
        replies[str(status)] = {
            "description": _REFUSALS[status],
            "content": _json(shapes),
        } | headers
    is_open = "read" in ALLOWED[name]
    roles = f"For the roles {', '.join(ALLOWED[name])} and admin."
    cell = _parameter("header", CELL_HEADER, _TEXT, "Refuse it unless this is the daemon's cell.")
    operation = {
        "operationId": name,
        "summary": summary,
        "description": roles + " On loopback it needs no token." * is_open,
        "security": [{"token": []}, {}] if is_open else [{"token": []}],
        "parameters": [*parameters, cell],
        "responses": replies,
    }
    if body:
        return {"post": operation | {"requestBody": {"required": True, "content": _json(body)}}}
    return {"get": operation}


def _api() -> Json:
    trace = _parameter("header", "traceparent", _TEXT, "The W3C trace to continue.")
    wait = {"type": "number", "minimum": 0, "maximum": LONGEST_WAIT_S, "default": 0}
    return {
        "/v1/query": _operation(
            "query",
            "Ask a read-only question.",
            [*map(answer_name, QUESTIONS)],
            (400, 413, 503),
            [trace],
            QUESTIONS,
        ),
        "/v1/events": _operation(
            "events",
            "Send a request or command, and wait for its answer.",
            (*_RULINGS, "ack"),
            (400, 413, 503, 504),
            [trace],
            TYPES_BY_TOPIC["control"],
        ),
        "/v1/status": _operation("status", "How the daemon is, and who is asking.", ["status"]),
        "/v1/decisions": _operation(
            "decisions",
            "List the latest decisions.",
            ["decisions"],
            (400, 503),
            [
                _parameter("query", "outcome", _TEXT, "Only those with this outcome."),
                _parameter("query", "workload", _TEXT, "Only this workload's."),
            ],
        ),
        "/v1/decisions/{seq}": _operation(
            "decision",
            "Read one decision.",
            ["decision", "change"],
            (404, 503),
            [_parameter("path", "seq", _SEQ, "Its seq.")],
        ),
        "/v1/nodes/{node}/assignments": _operation(
            "assignments",
            "List all that a node must run.",
            ["assignments"],
            (400, 404, 503),
            [
                _parameter("path", "node", _TEXT, "Its name."),
                _parameter("query", "after", _SEQ, "The `as_of` of the last answer."),
                _parameter("query", "wait_s", wait, "How long to wait for a change since then."),
            ],
        ),
    }
