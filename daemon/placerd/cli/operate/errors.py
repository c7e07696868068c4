"""How a command ends badly."""

REFUSED = 1
BAD_INPUT = 2
UNREACHABLE = 3
PAUSED = 4
STILL_ROLLING = 5
INTERRUPTED = 130


class Failure(Exception):
    """Each of `lines` is printed on standard error."""

    def __init__(self, status: int, *lines: str) -> None:
        super().__init__(*lines)
        self.status = status
        self.lines = lines
