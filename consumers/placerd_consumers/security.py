"""TLS and SASL for Kafka, and the causes of a refused connection."""

import ssl
from dataclasses import dataclass, field
from typing import Any

from aiokafka import errors

from placerd_consumers.credentials import File, read_password, tls_context

MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


@dataclass(frozen=True, slots=True, kw_only=True)
class Security:
    """The settings `kafka_tls` and so on. Files are read anew for each client, so they may change.

    A CA or a certificate implies `tls`.
    """

    tls: bool = False
    ca_file: File | None = None
    cert_file: File | None = None
    key_file: File | None = None
    sasl: str | None = None
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    password_file: File | None = None

    def __post_init__(self) -> None:
        if self.key_file and not self.cert_file:
            raise ValueError("kafka_key_file needs kafka_cert_file")
        if self.password and self.password_file:
            raise ValueError("set kafka_password or kafka_password_file, not both")
        if self.sasl and self.sasl.upper() not in MECHANISMS:
            raise ValueError(f"kafka_sasl: expected one of {', '.join(MECHANISMS)}")
        login = {
            "kafka_sasl": self.sasl,
            "kafka_user": self.user,
            "kafka_password or kafka_password_file": self.password or self.password_file,
        }
        if any(login.values()) and (missing := [name for name in login if not login[name]]):
            raise ValueError(f"a login to Kafka also needs {', and '.join(missing)}")

    @property
    def has_tls(self) -> bool:
        return bool(self.tls or self.ca_file or self.cert_file)

    def options(self) -> dict[str, Any]:
        """Arguments for aiokafka. Raises ValueError if a file cannot be used."""
        options: dict[str, Any] = {"security_protocol": "SSL" if self.has_tls else "PLAINTEXT"}
        if self.has_tls:
            options["ssl_context"] = tls_context(self.ca_file, self.cert_file, self.key_file)
        if self.sasl:
            file = self.password_file
            options |= {
                "security_protocol": f"SASL_{options['security_protocol']}",
                "sasl_mechanism": self.sasl.upper(),
                "sasl_plain_username": self.user,
                "sasl_plain_password": read_password(file) if file else self.password,
            }
        return options

    def explain(self, error: Exception) -> str:
        """Why a first exchange with a broker failed, and which setting to look at."""
        match error:
            case ssl.SSLCertVerificationError():
                return (
                    f"its certificate is not trusted: {error.verify_message}; "
                    "check kafka_ca_file, and the name in the address"
                )
            case errors.SaslAuthenticationFailed():
                return f"it refused the user {self.user!r} or the password, by {self.sasl}"
            case errors.UnsupportedSaslMechanismError():
                return f"it does not offer {self.sasl}; check kafka_sasl"
            case errors.IllegalSaslStateError():
                return "this port takes no login; check the port and kafka_sasl"
            case errors.KafkaConnectionError() | ssl.SSLError() | ConnectionResetError():
                return f"it closed the connection; {self._suspects()}"
        return str(error) or type(error).__name__

    def _suspects(self) -> str:
        suspects = ["want TLS (kafka_tls)"]
        if self.has_tls:
            suspects = ["not speak TLS", "want a client certificate it trusts (kafka_cert_file)"]
        if not self.sasl:
            suspects.append("want a login (kafka_sasl)")
        return f"it may be stopping, or this port may {', or '.join(suspects)}"
