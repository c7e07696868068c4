import pytest
from typer.testing import CliRunner

from placerd.cli import app
from tests.offline.importers.importing import SAMPLES

RULES = str(SAMPLES / "rules.cfg")


def placerd(*arguments, stdin=None):
    return CliRunner().invoke(app, arguments, input=stdin, catch_exceptions=False)


def test_events_go_to_standard_output_and_the_rest_to_standard_error():
    result = placerd("import", "proxmox", RULES)
    assert (result.exit_code, result.stdout.count("\n")) == (0, 3)
    assert result.stderr.count("not carried over") == 2
    strict = placerd("import", "proxmox", "--strict", RULES)
    assert (strict.exit_code, strict.stdout) == (1, result.stdout)


def test_ids_are_stable_until_their_prefix_changes():
    first, again = (placerd("import", "proxmox", RULES).stdout for _ in range(2))
    other = placerd("import", "proxmox", "--id-prefix", "undo", RULES).stdout
    assert first == again == other.replace('"id":"undo-', '"id":"import-') != other


@pytest.mark.parametrize(
    ("stdin", "status", "message"),
    [
        ("", 1, "found nothing to import"),
        ("hostname: a\n---\nkind: Pod", 2, "<stdin>:3: expected a spec"),
        ("hostname: é".encode("cp1252"), 2, "<stdin>:1: not UTF-8"),
        ("hostname: a".encode("utf-16")[:-1], 2, "<stdin>:1: not UTF-16-LE: truncated"),
        ('{"hostname": "\\ud800"}', 2, "cannot be written as JSON"),
        ('{"service_type": "osd", "\\u001b[2J": 1}', 1, r"\x1b[2J"),
    ],
)
def test_a_failure_prints_a_message_and_no_events(stdin, status, message):
    result = placerd("import", "ceph", "-", stdin=stdin)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr
