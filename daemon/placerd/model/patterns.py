"""Globs and regular expressions that no input can make slow."""

import fnmatch
import re
from collections.abc import Callable
from functools import lru_cache

import re2

from placerd.model import limits
from placerd.model.errors import Invalid, shown

Matcher = Callable[[str], object]
"""Truthy when the whole text matches."""

_RE2_OPTIONS = re2.Options()
_RE2_OPTIONS.log_errors = False
_RE2_OPTIONS.never_capture = True
_RE2_OPTIONS.max_mem = 1 << 20


@lru_cache(maxsize=256)
def glob_matcher(*globs: str) -> Matcher:
    """Matches what any of `globs` does. Their translation is atomic, so it cannot backtrack."""
    _check_length(max(globs, key=len))
    return re.compile("|".join(map(fnmatch.translate, globs))).match


@lru_cache(maxsize=64)
def regex_matcher(regex: str) -> Matcher:
    _check_length(regex)
    try:
        compiled = re2.compile(regex.encode(), _RE2_OPTIONS)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise Invalid(f"{shown(regex)} is not an RE2 regular expression: {cause}") from None
    if compiled.programsize > limits.REGEX_INSTRUCTIONS:
        raise Invalid(f"compiles to more than the limit of {limits.REGEX_INSTRUCTIONS} steps")
    return lambda text: compiled.fullmatch(text.encode())


def _check_length(pattern: str) -> None:
    if len(pattern) > limits.PATTERN_CHARACTERS:
        raise Invalid(f"is longer than the limit of {limits.PATTERN_CHARACTERS} characters")
