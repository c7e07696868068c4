"""aiokafka's admin client, made to pass over silent brokers and to change single settings."""

from collections.abc import Mapping
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import Array, Boolean, Int8, Int16, Int32, Schema, String

from placerd_consumers.brokers import metadata_request
from placerd_consumers.hedging import first_answer

_CONTROLLER_TRIES = 10
_TOPIC = 2
_SET = 0
_TEXT = String("utf-8")


class Admin(AIOKafkaAdminClient):  # type: ignore[misc]
    async def set_configs(self, configs: Mapping[str, Mapping[str, str]]) -> set[str]:
        """Change these settings of these topics, and return the topics that took them.

        aiokafka's own `alter_configs` would reset every setting that it is not given.
        """
        resources = [
            (_TOPIC, topic, [(name, _SET, value) for name, value in settings.items()])
            for topic, settings in configs.items()
        ]
        response = await self._send_to_controller(_IncrementalAlterConfigs(resources))
        return {topic for code, _, _, topic in response.resources if not code}

    async def _get_cluster_metadata(self, topics: list[str] | None = None) -> Any:
        return await self._client.ask_any(metadata_request(topics))

    async def _send_request(self, request: Any, node_id: int | None = None) -> Any:
        if node_id is None:
            return await self._client.ask_any(request)
        return await self._client.send(node_id, request)

    async def _send_to_controller(self, request: Any) -> Any:
        controller = await first_answer([self._find_controller] * _CONTROLLER_TRIES)
        return await self._client.send(controller, request)

    async def _find_controller(self) -> int:
        """KRaft names a broker at random, which passes requests on. It may be a silent one."""
        metadata = await self._get_cluster_metadata([])
        self._client.cluster.update_metadata(metadata)
        await self._client.send(metadata.controller_id, metadata_request([]))
        return int(metadata.controller_id)


class _AlterResponse(Response):  # type: ignore[misc]
    API_KEY = 44
    API_VERSION = 0
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("resources", Array(("code", Int16), ("error", _TEXT), ("type", Int8), ("name", _TEXT))),
    )


class _AlterRequest(RequestStruct):  # type: ignore[misc]
    API_KEY = 44
    API_VERSION = 0
    RESPONSE_TYPE = _AlterResponse
    SCHEMA = Schema(
        (
            "resources",
            Array(
                ("type", Int8),
                ("name", _TEXT),
                ("configs", Array(("name", _TEXT), ("operation", Int8), ("value", _TEXT))),
            ),
        ),
        ("validate_only", Boolean),
    )


class _IncrementalAlterConfigs(Request[_AlterRequest]):  # type: ignore[misc]
    API_KEY = 44

    def __init__(self, resources: list[Any]) -> None:
        self._resources = resources

    def build(self, request_struct_class: Any) -> Any:
        return request_struct_class(self._resources, False)
