"""Logs on standard error: JSON, or readable lines on a terminal, with secrets masked."""

import logging
import re
import sys
import time
from typing import Any

import orjson
import structlog
from structlog.typing import EventDict, Processor

_SECRET_NAME = re.compile(r"password|secret|token", re.IGNORECASE)
_SECRET_TEXT = re.compile(r"(?<=://)\S*(?=@)|(?<=password=)[^\s&]+", re.IGNORECASE)


def mask(text: str) -> str:
    """Hide the credentials of any URL in the text."""
    return _SECRET_TEXT.sub("***", text)


def configure_logging(level: str = "info", format: str = "auto") -> None:
    """Send placerd's logs and its libraries' to standard error. `format` may be json or console."""
    shared: list[Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        structlog.processors.format_exc_info,
        _mask_secrets,
    ]
    formatter = structlog.stdlib.ProcessorFormatter
    structlog.configure(
        processors=[*shared, formatter.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(formatter(processor=_renderer(format), foreign_pre_chain=shared))
    logging.basicConfig(handlers=[handler], level=level.upper(), force=True)
    # aiokafka logs every retry of an outage that the daemon reports once.
    logging.getLogger("aiokafka").setLevel("INFO" if level.lower() == "debug" else "CRITICAL")


def _renderer(format: str) -> Processor:
    terminal = sys.stderr.isatty()
    if format == "console" or (format == "auto" and terminal):
        # repr() keeps a sender's newlines and escape codes from reaching the terminal.
        return structlog.dev.ConsoleRenderer(
            colors=terminal, repr_native_str=True, timestamp_key="time"
        )
    return structlog.processors.JSONRenderer(
        lambda event, default: orjson.dumps(event, default=default).decode()
    )


def _mask_secrets(_logger: Any, _method: str, event: EventDict) -> EventDict:
    for name, value in event.items():
        if _SECRET_NAME.search(name):
            event[name] = "***"
        elif isinstance(value, str | Exception):
            event[name] = mask(str(value))
    return event


class Throttle:
    """Lets a line through now and then, so that a flood of bad input is not a flood of logs."""

    def __init__(self, every_s: float) -> None:
        self._every_s = every_s
        self._next = 0.0

    def allows(self) -> bool:
        now = time.monotonic()
        if now < self._next:
            return False
        self._next = now + self._every_s
        return True
