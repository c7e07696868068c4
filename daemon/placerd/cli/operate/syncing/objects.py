"""Objects as files describe them, and as a cell has them in force."""

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b

import orjson

from placerd.cli.operate.errors import BAD_INPUT, Failure
from placerd.cli.operate.files import checked
from placerd.cli.operate.sources import Source
from placerd.cli.operate.views import words
from placerd.cli.screen import Json
from placerd.model import objects
from placerd.model.decode import rescaled, wire_fields
from placerd.model.events.base import Event, Request
from placerd.model.events.requests import KEPT_FIELDS, Place
from placerd.model.objects import POLICY, WORKLOAD, Kind
from placerd.model.values import encoded

_OF_THE_SENDING = wire_fields(Request) | {"time"}
_ASKED_ONE_BY_ONE = 20


@dataclass(frozen=True)
class Object:
    kind: Kind
    text: Json
    """The event that makes it, without what only concerns one sending."""
    place: str = ""
    is_withheld: bool = False

    @classmethod
    def made_by(cls, event: Event, place: str) -> "Object":
        given = orjson.loads(event.body)
        text = {key: value for key, value in given.items() if key not in _OF_THE_SENDING}
        return cls(objects.BY_TYPE[event.TYPE], text, place)

    @property
    def name(self) -> str:
        return name_in(self.kind, self.text)

    @cached_property
    def key(self) -> str:
        return objects.key_of(self.kind, self.name)

    @cached_property
    def digest(self) -> str:
        """Layout, comments and the order of keys do not count."""
        return blake2b(encoded(self.text, sort_keys=True), digest_size=16).hexdigest()

    @cached_property
    def event(self) -> Event:
        return checked(self.text)

    def stamped(self, stamp: Json) -> "Object":
        """As a daemon passes it on for a `write` token."""
        if self.kind is not WORKLOAD or not stamp:
            return self
        labels = self.text.get("labels", {}) | stamp["labels"]
        owner = {"owner": stamp["owner"]}
        return replace(self, text=owner | self.text | ({"labels": labels} if labels else {}))

    def scaled(self, replicas: int) -> "Object":
        assert isinstance(self.event, Place)
        return replace(
            self, text=self.text | orjson.loads(rescaled(self.event.spec, replicas).text)
        )


def name_in(kind: Kind, event: Json) -> str:
    return str(event[kind.named_by]) if kind.named_by else ""


def is_job(fields: Json) -> bool:
    return fields.get("run_s") is not None


class InForce:
    """What a cell has, by key. `listed` has each workload as `query.workloads` gave it."""

    def __init__(self) -> None:
        self.objects: dict[str, Object] = {}
        self.listed: dict[str, Json] = {}
        self.waiting: dict[str, str | None] = {}  # each with its owner

    async def add_settings(self, source: Source) -> None:
        config = await source.ask("query.config")
        for kind in objects.KINDS:
            found = [{"policy": config["policy"]}] if kind is POLICY else config.get(kind.listed_in)
            for fields in found or ():
                self._add(Object(kind, {"type": kind.put.TYPE, **fields}))

    async def add_workloads(self, source: Source, names: list[str] | None) -> None:
        """At least these, or all. An offset keeps the client from fetching pages of replicas."""
        is_few = names is not None and len(names) <= _ASKED_ONE_BY_ONE
        for name in names or () if is_few else [None]:
            listing = await source.ask("query.workloads", workload=name, offset=0)
            self.waiting |= {each["workload"]: each.get("owner") for each in listing["waiting"]}
            for each in listing["workloads"]:
                self._add(workload := _workload(each))
                self.listed[workload.key] = each

    async def add(self, source: Source, keys: list[str]) -> None:
        parts = [objects.parts_of(key) for key in keys]
        if any(kind is not WORKLOAD for kind, _ in parts):
            await self.add_settings(source)
        await self.add_workloads(source, [name for kind, name in parts if kind is WORKLOAD])

    def _add(self, found: Object) -> None:
        self.objects[found.key] = found


def _workload(listed: Json) -> Object:
    text = {"type": WORKLOAD.put.TYPE, "workload": listed["workload"]}
    text |= {key: listed[key] for key in ("owner", *KEPT_FIELDS) if listed.get(key)}
    text |= text.pop("spec", {})
    if listed.get("data") is not None:  # which may be false, or empty
        text["data"] = listed["data"]
    return Object(WORKLOAD, text, is_withheld="withheld" in listed)


def refuse_withheld(keys: list[str]) -> None:
    if keys:
        problem = f"the daemon withholds the data of {words.some(keys)}, which could then be erased"
        raise Failure(BAD_INPUT, problem, "give a token that may see it, as PLACERD_TOKEN")
