"""A workload as it is shown without its data."""

from typing import Any

Json = dict[str, Any]  # the command line imports this, and must not load the models


def without_data(shown: Json) -> Json:
    """A copy of a decision or a listed workload; or that itself, if it has nothing to hide."""
    older = shown.get("revisions", {})
    if all(each.get("data") is None for each in (shown, *older.values())):
        return shown
    revisions = {number: _less_data(each) for number, each in older.items()}
    return _less_data(shown) | ({"revisions": revisions} if older else {}) | {"withheld": ["data"]}


def _less_data(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if key != "data"}
