import asyncio
import json
import logging

import pytest
import structlog
from aiokafka.errors import RequestTimedOutError

from placerd.service.telemetry.logs import configure_logging


@pytest.fixture(autouse=True)
def _restore_logging(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    level = logging.root.level
    yield
    logging.root.setLevel(level)
    structlog.reset_defaults()


@pytest.mark.parametrize("format", ["json", "console"])
def test_secrets_are_masked_in_fields_exceptions_and_library_lines(capsys, format):
    configure_logging("info", format)
    log = structlog.get_logger()
    log.info("one", url="rediss://user:hunter2@x@host:1", sasl_password="hunter2")
    log.error("two", exc_info=ValueError("unix:///redis.sock?password=hunter2"))
    logging.getLogger("library").warning("three %s", "redis://:hunter2@host")
    written = capsys.readouterr().err
    assert "hunter2" not in written
    assert written.count("***") == 4
    assert "@host:1" in written


def test_a_senders_text_cannot_forge_a_line_or_steer_the_terminal(capsys):
    configure_logging("info", "console")
    log = structlog.get_logger()
    log.info("event", cause="a\n\x1b[2Jb")
    assert capsys.readouterr().err.count("\n") == 1
    log.error("event", cause="\x1b[2J", exc_info=ValueError("\x1b[2J"))
    assert "\x1b" not in capsys.readouterr().err


def test_logs_are_json_off_a_terminal_and_respect_the_level(capsys):
    configure_logging("warning")
    structlog.get_logger().info("hidden")
    structlog.get_logger().warning("shown")
    assert json.loads(capsys.readouterr().err)["event"] == "shown"


async def test_a_kafka_call_that_fails_after_it_was_given_up_is_not_an_error(capsys):
    configure_logging("info", "json")
    for error in RequestTimedOutError(), ValueError("a real fault"):
        asyncio.get_running_loop().create_future().set_exception(error)
    [line] = capsys.readouterr().err.splitlines()
    assert "a real fault" in line
