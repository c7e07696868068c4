"""Why a file cannot be read."""


class BadFile(Exception):
    """A mistake after which the rest of a file cannot be read."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


def refuse_fence(line: int, start: str) -> None:
    if start.startswith("```"):
        raise BadFile(line, "remove the lines of ```, which are Markdown's")


def too_deep(line: int, deepest: int) -> BadFile:
    return BadFile(line, f"nested deeper than the limit of {deepest} levels")
