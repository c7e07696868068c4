"""Why a file cannot be read."""

from placerd.model.errors import shown


class BadFile(Exception):
    """A mistake after which the rest of a file cannot be read."""

    def __init__(self, line: int, problem: str, quoted: str | None = None) -> None:
        """`quoted` takes the place of `{}`. It is from the file, and so may be a secret."""
        super().__init__(problem if quoted is None else problem.format(shown(quoted)))
        self.line = line
        self.without_quotes = problem if quoted is None else problem.format("[hidden]")


def refuse_fence(line: int, start: str) -> None:
    if start.startswith("```"):
        raise BadFile(line, "remove the lines of ```, which are Markdown's")


def too_deep(line: int, deepest: int) -> BadFile:
    return BadFile(line, f"nested deeper than the limit of {deepest} levels")
