"""Everything an operator can set. docs/configuration.md describes each field."""

import difflib
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from placerd.core.exchange import Limits
from placerd.store import url as redis_url
from placerd_consumers import Connection, Layout
from placerd_consumers.addresses import checked_cell, checked_servers, host_and_port

_LIMITS = Limits()
_LOWER_CASE = BeforeValidator(lambda value: str(value).lower())
_TOKEN_CHARACTERS = 1024
Seconds = Annotated[float, Field(gt=0, le=86_400)]


class SettingsError(Exception):
    """The settings cannot be used. The message says why and never holds a secret."""


class Settings(BaseSettings):
    """Arguments first, then `PLACERD_*` variables, then these defaults."""

    model_config = SettingsConfigDict(
        env_prefix="PLACERD_",
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
        str_strip_whitespace=True,
    )

    kafka: Annotated[str, AfterValidator(checked_servers)] = "127.0.0.1:9092"
    redis: str = Field("redis://127.0.0.1:6379", repr=False)
    cell: Annotated[str, AfterValidator(checked_cell)] = "main"
    http: str = "127.0.0.1:9464"
    token: SecretStr | None = None
    token_file: Path | None = None
    answer_timeout_s: Seconds = 30
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _LOWER_CASE] = "info"
    log_format: Annotated[Literal["auto", "json", "console"], _LOWER_CASE] = "auto"

    create_topics: bool = True
    partitions: PositiveInt = 1
    replication: PositiveInt | None = None
    skip_lost_input: bool = False

    kafka_timeout_s: Annotated[Seconds, Field(ge=1)] = 10  # an idle fetch takes half a second
    redis_timeout_s: Seconds = 5
    redis_replicas: NonNegativeInt = 0
    lease_s: Annotated[Seconds, Field(ge=0.5)] = 5
    catch_up_s: Seconds = 3
    checkpoint_s: Seconds = 5

    batch_records: PositiveInt = 1000
    batch_s: Seconds = 0.05
    outbox_bytes: PositiveInt = 32 << 20
    journal_s: Seconds = 60
    journal_bytes: PositiveInt = 128 << 20

    simulations: PositiveInt = 2
    simulation_timeout_s: Seconds = 60
    metric_zones: PositiveInt = 100
    remembered_ids: PositiveInt = _LIMITS.remembered_ids
    waiting_requests: PositiveInt = _LIMITS.waiting_requests
    nodes: PositiveInt = _LIMITS.nodes

    @field_validator("http")
    @classmethod
    def _check_http(cls, address: str) -> str:
        host_and_port(address)
        return address

    @field_validator("redis")
    @classmethod
    def _check_redis(cls, url: str) -> str:
        redis_url.parse(url)
        return url

    def read_token(self) -> str | None:
        """The HTTP API's token, if one is set. Raises SettingsError."""
        if self.token is not None and self.token_file:
            raise SettingsError("set token or token_file, not both")
        if self.token_file:
            return _checked_token(
                _read_token_file(self.token_file), f"token_file {self.token_file}"
            )
        if self.token is not None:
            return _checked_token(self.token.get_secret_value(), "token")
        return None

    @property
    def http_address(self) -> tuple[str, int]:
        return host_and_port(self.http)

    @property
    def connection(self) -> Connection:
        return Connection(self.kafka, self.kafka_timeout_s)

    @property
    def layout(self) -> Layout:
        return Layout(self.create_topics, self.partitions, self.replication)

    @property
    def limits(self) -> Limits:
        return Limits(self.remembered_ids, self.waiting_requests, self.nodes)


def load_settings(flags: Mapping[str, Any], file: Path | None = None) -> Settings:
    """Flags win over the environment, and that over the TOML file."""
    values = _named(_read_toml(file) if file else {})
    values |= EnvSettingsSource(Settings)() | _named(flags)
    try:
        return Settings(**values)
    except ValidationError as error:
        problems = (
            f"{each['loc'][0]}: {each['msg'].removeprefix('Value error, ')}"
            for each in error.errors()
        )
        raise SettingsError("; ".join(problems)) from None


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SettingsError(f"cannot read {file} as UTF-8 TOML: {error}") from None


def _read_token_file(file: Path) -> str:
    try:
        with file.open(encoding="utf-8-sig", errors="replace") as opened:
            return opened.read(4 * _TOKEN_CHARACTERS)
    except OSError as error:
        raise SettingsError(f"cannot read token_file {file}: {error.strerror}") from None


def _checked_token(text: str, source: str) -> str:
    token = text.strip()
    if not re.fullmatch(r"[!-~]+", token) or len(token) > _TOKEN_CHARACTERS:
        raise SettingsError(
            f"{source}: expected one word of 1 to {_TOKEN_CHARACTERS} ASCII characters, in UTF-8"
        )
    return token


def _named(values: Mapping[str, Any]) -> dict[str, Any]:
    """Accept `log-level` and `LOG_LEVEL` for `log_level`, and refuse any other name."""
    named = {name.strip().lower().replace("-", "_"): value for name, value in values.items()}
    for name in named:
        if name not in Settings.model_fields:
            [nearest] = difflib.get_close_matches(name, Settings.model_fields, n=1, cutoff=0)
            raise SettingsError(f"there is no setting {name!r}; the nearest is {nearest!r}")
    return named
