"""The objects in some files, each with its origin and a list of what it loses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from pydantic import ValidationError

from placerd.importers.common import ImportFailed, Skip, Source, checked
from placerd.importers.kubernetes.objects import KINDS, Object
from placerd.model.errors import Invalid, from_validation, shown
from placerd.model.values import Json

T = TypeVar("T", bound=Object)
_NAMED_OBJECTS = 10
_SPELLINGS = {kind.lower(): kind for kind in KINDS}


@dataclass
class Origin:
    file: str
    line: int
    title: str
    losses: list[str] = field(default_factory=list)

    def note(self, loss: str) -> None:
        self.losses.append(loss)

    def failure(self, error: Invalid) -> ImportFailed:
        return ImportFailed(self.file, self.line, f"{self.title}: {error}")

    def checked(self, event: Json) -> Json:
        try:
            return checked(event)
        except Invalid as error:
            raise self.failure(error) from None


@dataclass
class Found(Generic[T]):
    object: T
    origin: Origin


class Objects:
    def __init__(self, sources: Sequence[Source]) -> None:
        self._origins: list[Origin] = []
        self._by_title: dict[str, Found[Object]] = {}
        for source in sources:
            for line, document in source.documents():
                for item in _items(document):
                    self._add(item, Origin(source.name, line, _title(item)))

    def _add(self, item: object, origin: Origin) -> None:
        self._origins.append(origin)
        if not isinstance(item, dict) or not isinstance(item.get("kind"), str):
            problem = f"not a Kubernetes object, as it has no `kind`: {shown(item)}"
            raise ImportFailed(origin.file, origin.line, problem)
        if (meant := _SPELLINGS.get(item["kind"].lower(), item["kind"])) != item["kind"]:
            raise origin.failure(Invalid(f"must be spelled {meant!r}", "kind"))
        if item["kind"] not in KINDS:
            origin.note("an object of a kind that is not imported")
            return
        try:
            read = KINDS[item["kind"]].model_validate(item, context=origin.note)
        except ValidationError as error:
            raise origin.failure(from_validation(error)) from None
        earlier = self._by_title.get(origin.title)
        if earlier and earlier.object != read:
            earlier.origin.note("the earlier of two different objects with one name")
        self._by_title[origin.title] = Found(read, origin)

    def of(self, model: type[T]) -> list[Found[T]]:
        every = self._by_title.values()
        return [Found(f.object, f.origin) for f in every if isinstance(f.object, model)]

    def report_losses(self, skip: Skip) -> None:
        """One message for each loss, since thousands of pods may share it."""
        titles_by_loss: dict[str, dict[str, None]] = {}
        for origin in self._origins:
            for loss in origin.losses:
                titles_by_loss.setdefault(loss, {})[origin.title] = None
        for loss, titles in titles_by_loss.items():
            named, more = ", ".join(list(titles)[:_NAMED_OBJECTS]), len(titles) - _NAMED_OBJECTS
            skip(f"{named} and {more:,} more: {loss}" if more > 0 else f"{named}: {loss}")


def _items(document: object, kind: str = "") -> Iterator[object]:
    """The API server leaves `kind` off the items of a PodList; kubectl's List has it on each."""
    if isinstance(document, list):
        for item in document:
            yield from _items(item, kind)
    elif not isinstance(document, dict):
        yield document
    elif (own_kind := str(document.get("kind"))).endswith("List") and "items" in document:
        yield from _items(document["items"] or [], own_kind.removesuffix("List"))
    else:
        yield {"kind": kind, **document} if kind else document


def _title(item: object) -> str:
    if not isinstance(item, dict) or not isinstance(metadata := item.get("metadata"), dict):
        return str(item.get("kind")) if isinstance(item, dict) else ""
    kind, name = item.get("kind"), metadata.get("name") or "(no name)"
    if kind in ("Node", "Namespace"):
        return f"{kind} {name}"
    return f"{kind} {metadata.get('namespace') or 'default'}/{name}"
