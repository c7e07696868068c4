"""The settings that every program shares, and how they are gathered. See docs/configuration.md."""

import difflib
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from placerd.client.errors import SettingsError
from placerd.files.text import reader
from placerd_consumers import Connection, Security
from placerd_consumers.addresses import checked_cell, checked_servers

_TOKEN_CHARACTERS = 1024
Seconds = Annotated[float, Field(gt=0, le=86_400)]


class ClientSettings(BaseSettings):
    """Arguments first, then `PLACERD_*` variables, then these defaults."""

    model_config = SettingsConfigDict(
        env_prefix="PLACERD_",
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
        str_strip_whitespace=True,
    )

    kafka: Annotated[str, AfterValidator(checked_servers)] = "127.0.0.1:9092"
    cell: Annotated[str, AfterValidator(checked_cell)] = "main"
    http: str = "127.0.0.1:9464"
    token: SecretStr | None = None
    token_file: Path | None = None

    kafka_timeout_s: Annotated[Seconds, Field(ge=1)] = 10  # an idle fetch takes half a second
    kafka_tls: bool = False
    kafka_ca_file: Path | None = None
    kafka_cert_file: Path | None = None
    kafka_key_file: Path | None = None
    kafka_sasl: str | None = None
    kafka_user: str | None = None
    kafka_password: SecretStr | None = None
    kafka_password_file: Path | None = None

    @classmethod
    def load(cls, flags: Mapping[str, Any], file: Path | None = None) -> Self:
        """Flags win over the environment, and that over the TOML file. Raises SettingsError."""
        in_file = _named(_read_toml(file)) if file else {}
        values = {name: value for name, value in in_file.items() if cls._reads(name)}
        values |= EnvSettingsSource(cls)() | _named(flags)
        _check_names(values, cls.model_fields)
        try:
            return cls(**values)
        except ValidationError as error:
            problems = (
                ": ".join([*map(str, each["loc"][:1]), each["msg"].removeprefix("Value error, ")])
                for each in error.errors()
            )
            raise SettingsError("; ".join(problems)) from None

    @classmethod
    def _reads(cls, name: str) -> bool:
        """The file may be a daemon's. A misspelt kafka_tls must still not pass unnoticed."""
        return name in cls.model_fields or name.startswith("kafka")

    @field_validator("*", mode="wrap")
    @classmethod
    def _check_number(cls, given: Any, read: Callable[[Any], Any]) -> Any:
        """Pydantic would take `true` for 1, and 10.000, which may mean ten thousand, for 10."""
        value = read(given)
        if type(value) in (int, float) and isinstance(given, bool):
            raise ValueError("expected a number, not true or false")
        if type(value) is int and "." in str(given):
            raise ValueError("expected a whole number, written with no point")
        return value

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        self.connection.security.options()
        return self

    @property
    def connection(self) -> Connection:
        security = Security(
            tls=self.kafka_tls,
            ca_file=self.kafka_ca_file,
            cert_file=self.kafka_cert_file,
            key_file=self.kafka_key_file,
            sasl=self.kafka_sasl,
            user=self.kafka_user,
            password=self.kafka_password.get_secret_value() if self.kafka_password else None,
            password_file=self.kafka_password_file,
        )
        return Connection(self.kafka, self.kafka_timeout_s, security)

    def read_token(self) -> str | None:
        """The HTTP API's token, if one is set. Raises SettingsError."""
        if self.token is not None and self.token_file:
            raise SettingsError("set token or token_file, not both")
        if self.token_file:
            return checked_token(_read_token_file(self.token_file), f"token_file {self.token_file}")
        if self.token is not None:
            return checked_token(self.token.get_secret_value(), "token")
        return None


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        with reader(file.open("rb")) as text:
            values = tomllib.loads(text.read())
    except (OSError, ValueError, RecursionError) as error:
        raise SettingsError(f"cannot read {file} as UTF-8 TOML: {error}") from None
    for name, times in Counter(map(_plain_name, values)).items():
        if times > 1:
            raise SettingsError(f"{file} sets {name!r} more than once, in different spellings")
    return values


def _read_token_file(file: Path) -> str:
    try:
        with reader(file.open("rb"), errors="replace") as opened:
            return opened.read(4 * _TOKEN_CHARACTERS)
    except OSError as error:
        raise SettingsError(f"cannot read token_file {file}: {error.strerror}") from None


def checked_token(text: str, source: str) -> str:
    token = text.strip()
    if not re.fullmatch(r"[!-~]+", token) or len(token) > _TOKEN_CHARACTERS:
        raise SettingsError(
            f"{source}: expected one word of 1 to {_TOKEN_CHARACTERS} ASCII characters, in UTF-8"
        )
    return token


def _named(values: Mapping[str, Any]) -> dict[str, Any]:
    return {_plain_name(name): value for name, value in values.items()}


def _plain_name(name: str) -> str:
    """Accept `log-level` and `LOG_LEVEL` for `log_level`."""
    return name.strip().lower().replace("-", "_")


def _check_names(names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            [nearest] = difflib.get_close_matches(name, known, n=1, cutoff=0)
            raise SettingsError(f"there is no setting {name!r}; the nearest is {nearest!r}")
