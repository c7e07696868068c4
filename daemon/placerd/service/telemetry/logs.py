"""Logs on standard error: JSON, or readable lines on a terminal, with secrets masked."""

import logging
import re
import sys
import time
from typing import Any

import orjson
import structlog
from structlog.typing import EventDict, Processor

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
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
    logging.getLogger("asyncio").addFilter(_is_not_an_abandoned_kafka_call)
    # At debug level redis-py quotes the arguments of a call that fails.
    logging.getLogger("redis").setLevel("WARNING")


def _is_not_an_abandoned_kafka_call(record: logging.LogRecord) -> bool:
    """aiokafka shields its calls, so in an outage they fail after their caller has given up."""
    error = record.exc_info[1] if record.exc_info else None
    is_kafkas = type(error).__module__ == "aiokafka.errors"
    return not (is_kafkas and "was never retrieved" in record.getMessage())


def _renderer(format: str) -> Processor:
    terminal = sys.stderr.isatty()
    if format == "console" or (format == "auto" and terminal):
        return _console_renderer(colors=terminal)
    return structlog.processors.JSONRenderer(
        lambda event, default: orjson.dumps(event, default=default).decode()
    )


def _console_renderer(colors: bool) -> Processor:
    """Keeps a sender's escape codes from the terminal: fields by repr(), the rest here."""
    render = structlog.dev.ConsoleRenderer(
        colors=colors,
        repr_native_str=True,
        timestamp_key="time",
        exception_formatter=structlog.dev.plain_traceback,
    )

    def render_escaped(logger: Any, method: str, event: EventDict) -> str:
        for name in event.keys() & {"event", "exception"}:
            event[name] = _CONTROL.sub(lambda found: repr(found[0])[1:-1], str(event[name]))
        return render(logger, method, event)

    return render_escaped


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
