"""Reading a tokens_file."""

import json

import pytest

from placerd.service.http.tokens import FILE_BYTES, Tokens, read_tokens
from placerd.service.settings import SettingsError

YAML = "- name: ci\n  role: write\n  token: 0123\n  owner: shop\n  labels: {tier: 1}\n"
ENTRY = {"name": "ci", "role": "write", "token": "0123", "owner": "shop", "labels": {"tier": "1"}}


@pytest.mark.parametrize(
    "content",
    [
        YAML.encode(),
        YAML.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        YAML.replace("role: write", "Role: WRITE").encode("utf-16"),
        json.dumps([ENTRY], indent=2).encode(),
    ],
)
def test_however_it_was_saved_it_reads_the_same(tmp_path, content):
    (tmp_path / "tokens").write_bytes(content)
    tokens = Tokens("own", tmp_path / "tokens")
    grant = tokens.find("0123")
    assert (grant.name, grant.role, grant.owner) == ("ci", "write", "shop")
    assert grant.labels == {"tier": "1"}
    assert (tokens.find("own").role, tokens.find("123")) == ("admin", None)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([ENTRY | {"role": "hunter2"}], "entry 1: role: must be one of"),
        ([ENTRY | {"owner": None}], "owner: is required"),
        ([ENTRY | {"role": "admin"}], "the fields are name, role, token"),
        ([ENTRY | {"hunter2": "x"}], "the fields are"),
        ([ENTRY | {"token": "hunter2 x"}], "one word"),
        ([ENTRY | {"labels": ["hunter2"]}], "labels"),
        ([ENTRY | {"Token": "hunter2"}], "twice"),
        ([{"name": "n", "role": "node", "token": "hunter2"}], "pattern: is required"),
        ([ENTRY, ENTRY | {"name": "other"}], "entry 2: has the same token"),
        (["hunter2"], "expected a mapping"),
        (["x" * FILE_BYTES], "limit"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_quoted(entries, cause):
    with pytest.raises(SettingsError, match=cause) as refusal:
        read_tokens(json.dumps(entries).encode())
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("- name: ci\n\ttoken: hunter2", "line 2: .*indent with spaces, not tabs"),
        ("- name:\N{NO-BREAK SPACE}ci\n  token: hunter2", "line 1 has a no-break space"),
        ("```yaml\n- token: hunter2\n```", "line 1: remove the lines of ```"),
        ('[{"token": "hunter2"},]', "line 1: not JSON: .* at column 2[23]"),
        ("- token: *hunter2", r"quote text starting with \*"),
        ("- token: !hunter2", "quote text starting with !"),
        ("- token: @hunter2", "line 1: not YAML: .*cannot start"),
    ],
)
def test_so_is_a_mistake_in_the_syntax(content, cause):
    with pytest.raises(SettingsError, match=cause) as refusal:
        read_tokens(content.encode())
    assert "hunter2" not in str(refusal.value)


def test_a_daemon_does_not_start_on_an_unusable_file(tmp_path):
    with pytest.raises(SettingsError, match="cannot read tokens_file"):
        Tokens(None, tmp_path / "absent")
    assert read_tokens(b"[]") == {}
