"""Everything an operator can set. docs/configuration.md describes each field."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, field_validator

from placerd.client.errors import SettingsError as SettingsError
from placerd.client.settings import ClientSettings, Seconds
from placerd.core.exchange import Limits
from placerd.store import url as redis_url
from placerd_consumers import Layout
from placerd_consumers.addresses import host_and_port

_LIMITS = Limits()
_LOWER_CASE = BeforeValidator(lambda value: str(value).lower())


class Settings(ClientSettings):
    """A daemon's settings: those of any client, and its own."""

    redis: str = Field("redis://127.0.0.1:6379", repr=False)
    answer_timeout_s: Seconds = 30
    http_timeout_s: Seconds = 30
    http_connections: PositiveInt = 512
    agent_connections: PositiveInt = 10_000
    tokens_file: Path | None = None
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _LOWER_CASE] = "info"
    log_format: Annotated[Literal["auto", "json", "console"], _LOWER_CASE] = "auto"

    create_topics: bool = True
    partitions: PositiveInt = 1
    replication: PositiveInt | None = None
    skip_lost_input: bool = False

    redis_timeout_s: Seconds = 5
    redis_replicas: NonNegativeInt = 0
    lease_s: Annotated[Seconds, Field(ge=0.5)] = 4
    catch_up_s: Seconds = 3
    checkpoint_s: Seconds = 5

    batch_records: PositiveInt = 1000
    batch_s: Seconds = 0.1
    outbox_bytes: PositiveInt = 32 << 20
    journal_s: Seconds = 60
    journal_bytes: PositiveInt = 128 << 20
    snapshot_after_bytes: PositiveInt = 16 << 20

    simulations: PositiveInt = 2
    simulation_timeout_s: Seconds = 60
    otlp_endpoint: str | None = Field(None, repr=False)
    metric_zones: PositiveInt = 100
    remembered_ids: PositiveInt = _LIMITS.remembered_ids
    waiting_requests: PositiveInt = _LIMITS.waiting_requests
    nodes: PositiveInt = _LIMITS.nodes
    workloads: PositiveInt = _LIMITS.workloads
    replicas: PositiveInt = _LIMITS.replicas

    @field_validator("http")
    @classmethod
    def _check_http(cls, address: str) -> str:
        host_and_port(address)
        return address

    @field_validator("otlp_endpoint")
    @classmethod
    def _check_otlp(cls, url: str | None) -> str | None:
        if url is not None and not re.match(r"https?://[^/\s]+", url, re.IGNORECASE):
            raise ValueError("expected a URL such as http://127.0.0.1:4318")
        return url

    @field_validator("redis")
    @classmethod
    def _check_redis(cls, url: str) -> str:
        redis_url.parse(url)
        return url

    @classmethod
    def _reads(cls, name: str) -> bool:
        return True

    def check_redis_files(self) -> None:
        """Not done on loading, as `placerd alerts` reads these settings without those files."""
        try:
            redis_url.parse(self.redis).check_files()
        except ValueError as error:
            raise SettingsError(f"redis: {error}") from None

    @property
    def http_address(self) -> tuple[str, int]:
        return host_and_port(self.http)

    @property
    def layout(self) -> Layout:
        return Layout(self.create_topics, self.partitions, self.replication)

    @property
    def limits(self) -> Limits:
        return Limits(
            self.remembered_ids, self.waiting_requests, self.nodes, self.workloads, self.replicas
        )


def load_settings(flags: Mapping[str, Any], file: Path | None = None) -> Settings:
    """Flags win over the environment, and that over the TOML file."""
    return Settings.load(flags, file)
