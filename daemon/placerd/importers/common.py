"""What the importers share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from hashlib import blake2b

import orjson

from placerd.files.documents import Repeating
from placerd.importers.sources import ImportFailed, Source
from placerd.model.catalogue import COMMANDS, REQUESTS
from placerd.model.decode import read_event
from placerd.model.errors import Invalid, given_twice, shown
from placerd.model.values import Json, encoded

__all__ = [
    "Convert",
    "ImportFailed",
    "Skip",
    "Source",
    "as_flag",
    "as_text",
    "checked",
    "disputed_keys",
    "event_lines",
    "located",
    "lost_value",
    "refuse_misspelling",
    "refuse_run_together",
]

Skip = Callable[[str], None]
"""Tells the user of something that is not carried over."""
Convert = Callable[[Sequence[Source], Skip], Iterable[Json]]

_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def as_text(value: object, field: str) -> str:
    """A scalar of a document as it was written, such as the label `1.5` or `true`."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | int | float):
        raise Invalid(f"must be text, not {shown(value)}", field)
    return str(value)


def as_flag(value: object, field: str) -> bool:
    """A boolean in any of YAML's spellings. An absent one is false."""
    flag = False if value is None else _FLAGS.get(as_text(value, field).lower())
    if flag is None:
        raise Invalid(f"must be true or false, not {shown(value)}", field)
    return flag


def disputed_keys(value: object) -> list[str]:
    """The keys to which a mapping of a document gives several values."""
    return sorted(value.disputed) if isinstance(value, Repeating) else []


def lost_value(key: str) -> str:
    return f"the earlier value of {shown(key)}, which is given twice"


def refuse_run_together(document: Json, kind: str, *names: str) -> None:
    """Two documents with nothing between them read as one, in which the first is lost."""
    differing = [key for key in disputed_keys(document) if key in (kind, *names)]
    if differing and isinstance(document, Repeating) and kind in document.repeated:
        raise Invalid(f"{given_twice(differing[0])}; is a --- or - missing?")


def refuse_misspelling(word: str, known: Iterable[str]) -> None:
    """An unknown word is left out, unless it looks like a slip that would lift a constraint."""
    if meant := get_close_matches(word[:80].lower(), known, n=1, cutoff=0.8):
        raise Invalid(f"unknown {shown(word)}; the nearest is {meant[0]!r}")


@contextmanager
def located(name: str, line: int) -> Iterator[None]:
    """Gives an Invalid its file and line."""
    try:
        yield
    except Invalid as error:
        raise ImportFailed(name, line, str(error)) from None


def checked(event: Json) -> Json:
    """`event`, or Invalid. For an importer that can still say which line it came from."""
    _line(event, "import")
    return event


def event_lines(events: Iterable[Json], id_prefix: str = "import") -> Iterator[bytes]:
    """Each event as a line that the daemon accepts."""
    for event in events:
        try:
            yield _line(event, id_prefix)
        except Invalid as error:
            subject = event.get("workload") or event.get("name") or event.get("node")
            raise ImportFailed(f"{event['type']} {shown(subject)}", None, str(error)) from None


def _line(event: Json, id_prefix: str) -> bytes:
    """A request's id comes from its content, so that applying an import twice changes nothing."""
    kind = event["type"]
    try:
        if kind in REQUESTS or kind in COMMANDS:
            digest = blake2b(encoded(event, sort_keys=True), digest_size=10).hexdigest()
            event = {"type": kind, "id": f"{id_prefix}-{digest}", **event}
        line = encoded(event)
    except orjson.JSONEncodeError as error:
        raise Invalid(f"cannot be written as JSON: {error}") from None
    read_event(line)
    return line
