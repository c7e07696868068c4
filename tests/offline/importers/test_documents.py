import pytest

from placerd.importers.common import ImportFailed, Source, as_text, disputed_keys

ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60)
)


def read(text):
    return list(Source("file", text).documents())


@pytest.mark.parametrize(
    "text", ["no", "On", "true", "True", "1.10", "1.5", "010", "-0", "1e3", "1:30", "2024-01-01"]
)
def test_an_unquoted_scalar_keeps_its_text(text):
    [(_, document)] = read(f"{text}: {text}")
    assert as_text(document[text], "label") == text


def test_yaml_has_numbers_booleans_anchors_and_merges():
    text = "---\n---\n- &base {a: 1, b: true, c: '2', d: 0.5, e: }\n- {<<: *base, a: 3}\n"
    base = {"a": 1, "b": True, "c": "2", "d": 0.5, "e": None}
    assert read(text) == [(3, [base, base | {"a": 3}])]


@pytest.mark.parametrize("text", ["a: 1\nb: 2\na: 3\nb: 2", '{"a": 1, "b": 2, "a": 3, "b": 2}'])
def test_the_last_of_two_equal_keys_wins_and_a_lost_value_is_known(text):
    [(_, document)] = read(text)
    assert (document, disputed_keys(document)) == ({"a": 3, "b": 2}, ["a"])


def test_json_documents_follow_each_other():
    text = '# note\n{"a":\n1}\n\n[{"b": 2}]\n---\n{"c": 3}'
    assert read(text) == [(2, {"a": 1}), (5, [{"b": 2}]), (7, {"c": 3})]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: [\n", "3: not YAML"),
        ("a: é\nb: \0", "2: not YAML"),
        ("```yaml\na: 1\n```", "1: remove the lines of ```"),
        ("a: {{ .Values.a }}", "1: .*template"),
        ("a: !!python/name:len", "1: the tag"),
        ("a: &a [*a]", "1: no anchor 'a'"),
        ('{"a": 1,\n"b"}', "2: not JSON"),
        pytest.param(ALIAS_BOMB, r"\d+: aliases grow", id="alias bomb"),
        pytest.param("[" * 500, "1: nested deeper", id="deep YAML"),
        pytest.param('{"a":' * 100_000, "1: nested deeper", id="deep JSON"),
    ],
)
def test_a_mistake_names_its_line(text, message):
    with pytest.raises(ImportFailed, match=f"^file:{message}"):
        read(text)
