"""A mistake after which the rest of a file cannot be read."""


class BadFile(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line
