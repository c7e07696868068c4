"""A file to import, and why one cannot be."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from placerd.files.documents import documents
from placerd.files.errors import BadFile
from placerd.files.text import decoded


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
            return cls(name, decoded(content))
        except BadFile as error:
            raise ImportFailed(name, error.line, str(error)) from None

    def documents(self) -> Iterator[tuple[int, Any]]:
        """Each YAML or JSON document that is not empty, with the line on which it starts."""
        try:
            yield from documents(self.text)
        except BadFile as error:
            raise ImportFailed(self.name, error.line, str(error)) from None
