"""A file to import, and why one cannot be."""

from typing import NamedTuple


class ImportFailed(Exception):
    """A mistake in a file. Nothing is imported."""

    def __init__(self, name: str, line: int | None, cause: str) -> None:
        super().__init__(f"{name}:{line}: {cause}" if line else f"{name}: {cause}")
        self.name, self.line, self.cause = name, line, cause


class Source(NamedTuple):
    name: str
    text: str

    @classmethod
    def decoded(cls, name: str, content: bytes) -> "Source":
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise ImportFailed(name, line, "is not UTF-8 text; save it as UTF-8") from None
        return cls(name, text.replace("\r\n", "\n").replace("\r", "\n"))
