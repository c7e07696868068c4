"""Small pieces of the sentences in decisions and risks."""

from collections.abc import Sequence

_MOST_LISTED = 5

ASK_FOR_CHANGES = 'send it with "changes_only": true, which lifts that limit'


def listed(items: Sequence[str], most: int = _MOST_LISTED) -> str:
    """Items joined by commas and a last "and", with a count in place of a long tail."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
