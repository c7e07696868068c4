"""Why an event cannot be used, in words for its sender."""

import reprlib
from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import ValidationError

_SHOWN_CHARACTERS = 80
_JSON_WORDS = {
    "tuple_type": "must be a list",
    "dict_type": "must be an object",
    "dataclass_type": "must be an object",
    "string_type": "must be a string",
    "int_type": "must be a whole number",
    "float_type": "must be a number",
    "bool_type": "must be true or false",
}


class Invalid(ValueError):
    """An event that cannot be used. `field` is the dotted path of the cause, where there is one."""

    def __init__(self, problem: str, field: str | None = None) -> None:
        super().__init__(f"{field}: {problem}" if field else problem)
        self.problem = problem
        self.field = field


def shown(value: object) -> str:
    """A sender's value, quoted and short enough for a message."""
    # repr() overflows the stack on JSON that is nested a thousand deep.
    text = reprlib.repr(value) if isinstance(value, list | dict) else repr(value)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"


def given_twice(key: str) -> str:
    return f"the key {shown(key)} is given twice"


def nearest(word: str, known: Iterable[str]) -> str:
    """The known word most like `word`."""
    by_lowercase = {candidate.lower(): candidate for candidate in known}
    best = get_close_matches(word[:_SHOWN_CHARACTERS].lower(), by_lowercase, n=1, cutoff=0)
    return by_lowercase[best[0]]


def from_validation(error: ValidationError) -> Invalid:
    """The first problem that pydantic found."""
    first = error.errors(include_url=False)[0]
    path = [str(part)[:_SHOWN_CHARACTERS] for part in first["loc"] if part != "[key]"]
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, Invalid):
        problem = cause.problem
        path += [cause.field] if cause.field else []
    elif first["type"] == "missing":
        problem = "is required"
    elif first["type"] == "too_long":
        problem = f"has more than the limit of {first['ctx']['max_length']} items"
    else:
        words = _JSON_WORDS.get(first["type"], first["msg"].replace("Input should", "must"))
        problem = f"{words}, not {shown(first['input'])}"
    return Invalid(problem, ".".join(path) or None)
