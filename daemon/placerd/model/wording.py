"""Small pieces of the sentences in decisions and risks."""

from collections.abc import Container, Sequence
from unicodedata import normalize

_MOST_LISTED = 5

ASK_FOR_CHANGES = 'send it with "changes_only": true, which lifts that limit'
UNTIMED = "it was last heard in 1970, the date of a heartbeat with no `time`"


def listed(items: Sequence[str], most: int = _MOST_LISTED) -> str:
    """Items joined by commas and a last "and", with a count in place of a long tail."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def lookalikes(text: str) -> list[str]:
    """The same text with its accents encoded in the other ways: as macOS does, or as others do."""
    return [form for form in (normalize("NFC", text), normalize("NFD", text)) if form != text]


def other_accents(name: str, known: Container[str]) -> str:
    """What to add to a sentence that calls `name` unknown, where a known one looks the same."""
    is_alike = any(form in known for form in lookalikes(name))
    return "; one looks the same, but its accents are encoded differently" * is_alike


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
