"""What is known about one node, and its arithmetic."""

from typing import NamedTuple

from placerd.model.cards import Card
from placerd.model.events.base import Author
from placerd.model.events.commands import Pool
from placerd.model.policy import Policy
from placerd.model.quantities import BASIC, GPU, WHOLE, Amounts, plain_amounts
from placerd.model.values import Json
from placerd.state.cards import Cards, numbered

FAILURE_DOMAINS = ("zone", "region", "provider")

MEASURED = {"disk", GPU}  # whose use is not simply the sum of the bookings
_DEFAULT_POLICY = Policy()
_YEAR_MS = 365 * 86_400_000


class Draining(NamedTuple):
    """A drain that is in force."""

    max_moves: int
    in_place: bool = False
    force: bool = False
    author: Author | None = None


class NodeDescription(NamedTuple):
    """The part of a node that seldom changes, and is committed as soon as it does."""

    labels: dict[str, str]
    capacity: dict[str, int]
    facts: Json | None = None
    ready: bool = True
    silent: bool = False
    cordoned: bool = False
    drain: Draining | None = None
    returns_ms: tuple[int, ...] = ()  # the last few times that it came back online
    flapping: bool = False
    gpus: tuple[Card, ...] | None = None  # None until it sends a list
    bad_since_ms: tuple[tuple[str, int], ...] = ()  # of each card that is unhealthy or gone

    @property
    def online(self) -> bool:
        return self.ready and not self.silent

    def differs_for_replicas(self, other: "NodeDescription") -> bool:
        """Whether a replica could serve under one and not under the other."""
        return self.online != other.online or self.cards != other.cards

    @property
    def cards(self) -> tuple[Card, ...]:
        return numbered(self.capacity.get(GPU, 0) // WHOLE) if self.gpus is None else self.gpus


class Reading(NamedTuple):
    """The part that changes with most heartbeats, and is only checkpointed."""

    seen_ms: int = 0
    partition: int = 0
    disk_free: int | None = None
    disk_free_ms: int = 0
    metrics: dict[str, float] | None = None
    running: tuple[str, ...] | None = None
    ignored: tuple[str, ...] = ()  # the unknown fields of its heartbeats
    confirms_stops: bool = False

    def differs_from(self, other: "Reading") -> bool:
        """In what was measured, and not only in when."""
        return (
            self.disk_free != other.disk_free
            or self.metrics != other.metrics
            or self.running != other.running
        )


class Node:
    """A node with its pools applied and its bookings summed."""

    __slots__ = (
        "allocatable",
        "cards",
        "description",
        "exact_replicas",
        "labels",
        "load",
        "name",
        "policy",
        "pools",
        "reading",
        "row",
        "unwritten_disk",
        "used",
        "zone",
    )

    def __init__(self, name: str, description: NodeDescription) -> None:
        self.name = name
        self.description = description
        self.reading = Reading()
        self.row = -1
        self.labels = description.labels
        self.pools: tuple[Pool, ...] = ()
        self.policy = _DEFAULT_POLICY
        self.zone: str | None = None
        self.allocatable: dict[str, int] = {}
        self.used: dict[str, int] = {}
        self.unwritten_disk = 0  # booked, and perhaps not yet missing from `disk_free`
        self.exact_replicas = 0
        self.load = 0
        self.cards: Cards | None = None  # until it has any

    def __repr__(self) -> str:
        return f"Node({self.name!r})"

    @property
    def online(self) -> bool:
        return self.description.ready and not self.description.silent

    @property
    def steady(self) -> bool:
        """Whether the checks and the risks count it as online."""
        return self.online and not self.description.flapping

    def is_untimed(self, now_ms: int) -> bool:
        """Whether it is silent because a replay's clock has leapt from its start to a real date."""
        return self.description.silent and self.reading.seen_ms == 0 and now_ms > _YEAR_MS

    def domain(self, topology: str) -> str | None:
        if topology == "node":
            return self.name
        return self.zone if topology == "zone" else self.labels.get(topology)

    def describe(self, labels: dict[str, str], pools: tuple[Pool, ...], policy: Policy) -> None:
        self.labels, self.pools, self.policy = labels, pools, policy
        zone, region = labels.get("zone"), labels.get("region")
        self.zone = f"{region}/{zone}" if region and zone is not None else zone
        if self.cards or self.description.cards:
            self.cards = self.cards or Cards()
            self.cards.describe(self.description.cards)
        self._size()

    def _size(self) -> None:
        capacity = self.description.capacity
        if self.exact_replicas:  # taken whole: neither overcommit nor the disk floor applies
            self.allocatable = capacity
        else:
            self.allocatable = {r: self.policy.allocatable(r, held) for r, held in capacity.items()}

    def count(self, needs: Amounts, exact: bool, sign: int) -> None:
        """Add a booking, or with a `sign` of -1 take it away."""
        self.load += sign
        used = self.used
        for resource, need in needs:
            used[resource] = total = used.get(resource, 0) + sign * need
            if not total:
                del used[resource]
        if exact:
            self.exact_replicas += sign
            self._size()

    def in_use(self, resource: str) -> int:
        if resource not in MEASURED:
            return self.used.get(resource, 0)
        if resource == "disk":
            return self.disk_in_use(self.reading.disk_free, self.unwritten_disk)
        return self.used.get(resource, 0) - (self.cards.astray if self.cards else 0)

    def disk_in_use(self, disk_free: int | None, unwritten: int) -> int:
        booked = self.used.get("disk", 0)
        if disk_free is None or self.exact_replicas:
            return booked
        return max(booked, max(0, self.description.capacity.get("disk", 0) - disk_free) + unwritten)

    def free(self, resource: str) -> int | None:
        """None when the node has not reported a resource that every node has."""
        allocatable = self.allocatable.get(resource)
        if allocatable is None:
            return None if resource in BASIC else -self.in_use(resource)
        return allocatable - (
            self.in_use(resource) if resource in MEASURED else self.used.get(resource, 0)
        )

    @property
    def free_gpu(self) -> int:
        """In thousandths, as far as new replicas could be given it."""
        if self.description.cordoned or not self.steady:
            return 0
        if self.cards and self.cards.listed:
            return sum(map(self.cards.free_thousandths, self.cards.listed))
        return max(0, self.free(GPU) or 0)

    def overdrawn(self) -> list[str]:
        allocatable, found = self.allocatable, []
        for resource, used in self.used.items():
            used = self.in_use(GPU) if resource == GPU else used
            if used > allocatable.get(resource, used if resource in BASIC else 0):
                found.append(resource)
        if self.reading.disk_free is not None and "disk" not in found:
            found += ["disk"] * ((self.free("disk") or 0) < 0)
        return found

    def unknown(self, needs_disk: bool) -> list[str]:
        """The resources that make the node unverified."""
        return [r for r in BASIC[: 3 if needs_disk else 2] if r not in self.description.capacity]

    def field(self, path: str) -> object:
        """The value at a dotted path into the heartbeat; None where there is none."""
        root, _, rest = path.partition(".")
        value = self._reported(root)
        if not rest:
            return value
        # Only facts nest. Elsewhere a dot is part of the key, as in `capacity.nvidia.com/gpu`.
        steps = rest.split(".") if root == "facts" else [rest]
        for step in steps:
            value = value.get(step) if isinstance(value, dict) else None
        return value

    def _reported(self, field: str) -> object:
        match field:
            case "node":
                return self.name
            case "labels":
                return self.labels
            case "capacity":
                return plain_amounts(self.description.capacity.items())
            case "ready" | "facts":
                return getattr(self.description, field)
        return getattr(self.reading, field)
