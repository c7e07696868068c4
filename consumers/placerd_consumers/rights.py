"""Asks Kafka what this client may do with a topic, which aiokafka has no call for."""

from typing import Any

from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import Array, Boolean, Int16, Int32, Schema, String

from placerd_consumers.connection import Connection

_BITS = {"Read": 3, "Write": 4, "Delete": 6}
_TEXT = String("utf-8")
_IDS = Array(Int32)


async def refused_operations(connection: Connection, topic: str) -> list[str]:
    """Those of Read, Write and Delete that are not granted. A server may decline to say."""
    async with connection.admin() as admin, connection.deadline(f"ask for the rights to {topic}"):
        [found] = (await admin._send_request(_Metadata(topic))).to_object()["topics"]
    if found["code"] or found["rights"] < 0:
        return []
    return [operation for operation, bit in _BITS.items() if not found["rights"] >> bit & 1]


class _Response(Response):  # type: ignore[misc]
    API_KEY = 3
    API_VERSION = 8
    _PARTITIONS = Array(
        ("code", Int16),
        ("number", Int32),
        ("leader", Int32),
        ("epoch", Int32),
        ("replicas", _IDS),
        ("in_sync", _IDS),
        ("offline", _IDS),
    )
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", Array(("id", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT))),
        ("cluster", _TEXT),
        ("controller", Int32),
        (
            "topics",
            Array(
                ("code", Int16),
                ("name", _TEXT),
                ("is_internal", Boolean),
                ("partitions", _PARTITIONS),
                ("rights", Int32),
            ),
        ),
        ("cluster_rights", Int32),
    )


class _Request(RequestStruct):  # type: ignore[misc]
    API_KEY = 3
    API_VERSION = 8
    RESPONSE_TYPE = _Response
    SCHEMA = Schema(
        ("topics", Array(_TEXT)),
        ("may_create", Boolean),
        ("with_cluster_rights", Boolean),
        ("with_topic_rights", Boolean),
    )


class _Metadata(Request[_Request]):  # type: ignore[misc]
    API_KEY = 3

    def __init__(self, topic: str) -> None:
        self._topic = topic

    def build(self, request_struct_class: Any) -> Any:
        return request_struct_class([self._topic], False, False, True)
