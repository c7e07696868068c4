"""The objects in some files, each with its origin and a list of what it loses."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Generic, TypeVar, cast

from pydantic import ValidationError

from placerd.importers.common import ImportFailed, Skip, Source, refuse_run_together
from placerd.importers.kubernetes.kinds import KINDS, model_of
from placerd.importers.kubernetes.kubevirt import Machine
from placerd.importers.kubernetes.objects import Controller, Object
from placerd.model.errors import Invalid, from_validation, shown
from placerd.model.values import Json

T = TypeVar("T", bound=Object)

REPLACED = "the earlier of two different objects with one name"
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

    @contextmanager
    def leaving_out(self, what: str) -> Iterator[None]:
        """What Kubernetes allows and placerd does not costs only its own object."""
        try:
            yield
        except Invalid as error:
            self.note(f"{what}, which placerd would refuse: {error}")


@dataclass
class Found(Generic[T]):
    object: T
    origin: Origin
    earlier: T | None = None  # of an owner of pods: the version that made them


class Objects:
    def __init__(self, sources: Sequence[Source]) -> None:
        self._origins: list[Origin] = []
        self._by_title: dict[str, Found[Object]] = {}
        self._unnamed: list[tuple[Json, Origin]] = []
        for source in sources:
            for line, document in source.documents():
                for item in _items(document):
                    self._add(item, Origin(source.name, line, _title(item)))
        self._name_the_unnamed()
        self._note_lost_namespaces()

    def _add(self, item: object, origin: Origin) -> None:
        if not isinstance(item, dict) or not isinstance(kind := item.get("kind"), str):
            problem = f"not a Kubernetes object, as it has no `kind`: {shown(item)}"
            raise ImportFailed(origin.file, origin.line, problem)
        metadata, version = _metadata(item), str(item.get("apiVersion") or "")
        meant = _SPELLINGS.get(kind.lower(), kind)
        try:
            refuse_run_together(item, "kind", "metadata")
            if meant != kind and model_of(version, meant):
                raise Invalid(f"must be spelled {meant!r}", "kind")
        except Invalid as error:
            raise origin.failure(error) from None
        model = model_of(version, kind)
        if model and metadata.get("generateName") and not metadata.get("name"):
            self._unnamed.append((item, origin))
            return
        self._origins.append(origin)
        if model is None:
            of_group = f" of {version}, an API" if kind in KINDS else " of a kind"
            origin.note(f"an object{of_group} that is not imported")
            return
        try:
            self._keep(model.model_validate(item, context=origin.note), origin)
        except ValidationError as error:
            if not metadata.get("uid"):
                raise origin.failure(from_validation(error)) from None
            # A cluster has accepted it, so this is no mistake, but something that we do not know.
            origin.note(f"all of it, as it cannot be read: {from_validation(error)}")

    def _keep(self, read: Object, origin: Origin) -> None:
        """A manifest is a change to the cluster's own object, whichever file comes first."""
        new = Found(read, origin)
        old = self._by_title.setdefault(origin.title, new)
        if old is new or old.object == read:
            return
        if read.metadata.uid and not (old.earlier or old.object).metadata.uid:
            old, new = new, old
        if isinstance(read, Controller | Machine):
            new.earlier = old.earlier or old.object
        if old.earlier or not new.earlier:
            old.origin.note(REPLACED)
        self._by_title[origin.title] = new

    def _name_the_unnamed(self) -> None:
        """As the API server would, but alike each time."""
        numbers = count(1)
        for item, origin in self._unnamed:
            metadata = item["metadata"]
            while not metadata.get("name") or _title(item) in self._by_title:
                metadata = metadata | {"name": f"{metadata['generateName']}{next(numbers)}"}
                item = item | {"metadata": metadata}
            self._add(item, Origin(origin.file, origin.line, _title(item)))

    def _note_lost_namespaces(self) -> None:
        """`kubectl apply -n` gives a manifest its namespace, and nothing here does."""
        owners = [f for f in self._by_title.values() if isinstance(f.object, Controller | Machine)]
        homes = {
            (f.object.kind, f.object.metadata.name): f for f in owners if f.object.metadata.uid
        }
        for found in owners:
            metadata = found.object.metadata
            namesake = homes.get((found.object.kind, metadata.name))
            if namesake and not (metadata.namespace or metadata.uid or found.earlier):
                found.origin.note(f"any change to {namesake.origin.title}, as it has no namespace")

    def of(self, model: type[T]) -> list[Found[T]]:
        return [cast(Found[T], f) for f in self._by_title.values() if isinstance(f.object, model)]

    def report_losses(self, skip: Skip) -> None:
        """One message for each loss, since thousands of pods may share it."""
        titles_by_loss: dict[str, dict[str, None]] = {}
        for origin in self._origins:
            for loss in origin.losses:
                titles_by_loss.setdefault(loss, {})[origin.title] = None
        for loss, titles in titles_by_loss.items():
            named, more = ", ".join(list(titles)[:_NAMED_OBJECTS]), len(titles) - _NAMED_OBJECTS
            skip(f"{named} and {more:,} more: {loss}" if more > 0 else f"{named}: {loss}")


def _items(document: object, of_list: Json | None = None) -> Iterator[object]:
    """The API server leaves `kind` off the items of a PodList; kubectl's List has it on each."""
    if isinstance(document, list):
        for item in document:
            yield from _items(item, of_list)
    elif not isinstance(document, dict):
        yield document
    elif (kind := str(document.get("kind"))).endswith("List") and "items" in document:
        shared = {"kind": kind.removesuffix("List"), "apiVersion": document.get("apiVersion")}
        yield from _items(document["items"] or [], shared if shared["kind"] else None)
    else:
        yield of_list | document if of_list else document


def _metadata(item: Json) -> dict[str, Any]:
    metadata = item.get("metadata")
    return metadata if isinstance(metadata, dict) else {}


def _title(item: object) -> str:
    if not isinstance(item, dict):
        return ""
    kind, metadata = item.get("kind"), _metadata(item)
    if not metadata:
        return str(kind)
    name = metadata.get("name") or "(no name)"
    if kind in ("Node", "Namespace", "PriorityClass"):
        return f"{kind} {name}"
    return f"{kind} {metadata.get('namespace') or 'default'}/{name}"
