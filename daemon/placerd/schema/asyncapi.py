"""The AsyncAPI document: which messages travel where, as the daemon sees it."""

from collections.abc import Iterable
from importlib.metadata import version

from placerd.model.catalogue import QUESTIONS, TYPES_BY_TOPIC
from placerd.model.values import Json
from placerd.schema.messages import answer_name, messages
from placerd.schema.shapes import REPLIES

_REPLIES = {
    "requests": ("decision", "change", "preview"),
    "control": ("decision", "change", "preview", "ack"),
}
_POST_REPLIES = (*_REPLIES["control"], "refusal")
_PUBLISHED = {
    "decisions": ("decision", "change", "preview", "ack"),
    "risks": ("risk",),
    "dead-letters": ("dead_letter",),
}
_TOPICS = {
    "heartbeats": "What nodes report. Keyed by node.",
    "requests": "Requests, keyed by workload. One with `pin` or `all_pools` is invalid here.",
    "control": "Commands, and requests that may have `pin` or `all_pools`. Any key.",
    "decisions": "Keyed by workload; an `ack` by its request.",
    "risks": "Compacted, and keyed by the risk's key. A null value forgets a resolved risk.",
    "dead-letters": "Events that could not be used, under their own key.",
}
_ELSEWHERE = {"clock", *REPLIES} - {"refusal"}  # in a replay, or in the OpenAPI document
_HEADERS = {
    "type": "object",
    "properties": {
        "traceparent": {"type": "string", "description": "Copied from a request to its answer."}
    },
}


def document() -> Json:
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "placerd",
            "version": version("placerd"),
            "description": "A workload placement scheduler. Outputs may gain fields.",
        },
        "defaultContentType": "application/json",
        "servers": {
            "kafka": {"host": "127.0.0.1:9092", "protocol": "kafka"},
            "daemon": {
                "host": "127.0.0.1:9464",
                "protocol": "http",
                "description": "If the daemon has a token, send it as a bearer token.",
            },
        },
        "channels": _channels(),
        "operations": _operations(),
        "components": _components(),
    }


def _ref(*path: str) -> Json:
    return {"$ref": "/".join(("#", *path))}


def _components() -> Json:
    described: Json = {}
    schemas: Json = {}
    for name, (payload, definitions) in messages("#/components/schemas").items():
        if name not in _ELSEWHERE:
            schemas |= {name: payload, **definitions}
            described[name] = _message(name, payload)
    return {"messages": described, "schemas": schemas}


def _message(name: str, payload: Json) -> Json:
    message = {
        "name": name,
        "summary": payload["description"],
        "payload": _ref("components", "schemas", name),
    }
    if name in TYPES_BY_TOPIC["control"] or name in _PUBLISHED["decisions"]:
        field = "request" if name in _PUBLISHED["decisions"] else "id"
        message["correlationId"] = {"location": f"$message.payload#/{field}"}
        message["headers"] = _HEADERS
    return message


def _channel(server: str, address: str, description: str, names: Iterable[str]) -> Json:
    return {
        "address": address,
        "description": description,
        "servers": [_ref("servers", server)],
        "messages": {name: _ref("components", "messages", name) for name in names},
    }


def _channels() -> Json:
    cell = {"parameters": {"cell": {"description": "The fleet's name.", "default": "main"}}}
    topics = {
        topic: _channel("kafka", f"placerd.{{cell}}.{topic}", _TOPICS[topic], names) | cell
        for topic, names in {**TYPES_BY_TOPIC, **_PUBLISHED}.items()
    }
    asked = [*QUESTIONS, *map(answer_name, QUESTIONS)]
    posted = [*TYPES_BY_TOPIC["control"], *_POST_REPLIES]
    return topics | {
        "query": _channel("daemon", "/v1/query", "Read-only questions.", asked),
        "events": _channel("daemon", "/v1/events", "Relays to Kafka. It needs the token.", posted),
    }


def _on(channel: str, names: Iterable[str]) -> Json:
    return {
        "channel": _ref("channels", channel),
        "messages": [_ref("channels", channel, "messages", name) for name in names],
    }


def _operations() -> Json:
    operations: Json = {}
    for topic, kinds in TYPES_BY_TOPIC.items():
        reply = {"reply": _on("decisions", _REPLIES[topic])} if topic in _REPLIES else {}
        operations[f"receive-{topic}"] = {"action": "receive", **_on(topic, kinds), **reply}
    for topic, names in _PUBLISHED.items():
        operations[f"send-{topic}"] = {"action": "send", **_on(topic, names)}
    for kind in QUESTIONS:
        operations[kind] = _post("query", [kind], [answer_name(kind)])
    return operations | {"post-event": _post("events", TYPES_BY_TOPIC["control"], _POST_REPLIES)}


def _post(channel: str, names: Iterable[str], replies: Iterable[str]) -> Json:
    return {
        "action": "receive",
        **_on(channel, names),
        "reply": _on(channel, replies),
        "bindings": {"http": {"method": "POST"}},
    }
