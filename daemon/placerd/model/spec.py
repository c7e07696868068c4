"""What a workload asks of its nodes."""

from bisect import bisect_right
from dataclasses import dataclass, field, fields, make_dataclass, replace
from itertools import accumulate
from operator import attrgetter
from typing import Annotated, Any, Literal, NamedTuple, cast

from pydantic import Field

from placerd.model import limits
from placerd.model.budgets import MaxUnavailable
from placerd.model.cards import CardAsk
from placerd.model.errors import Invalid, shown
from placerd.model.expressions import Affinity, Spread, check_size
from placerd.model.quantities import Amounts
from placerd.model.template import Constraints, Template
from placerd.model.values import (
    CLOSED,
    NAME_SCHEMA,
    Count,
    Flag,
    Glob,
    LabelPairs,
    Name,
    Needs,
    PositiveCount,
    Regex,
    Seconds,
    Stored,
    encoded,
    has_only,
    is_name,
    read_by,
)


def _replicas(value: object) -> object:
    if value != "all" and not (type(value) is int and 0 <= value <= limits.REPLICAS):
        raise Invalid(
            f'must be "all" or a count from 0 to the limit of {limits.REPLICAS:,}, '
            f"not {shown(value)}"
        )
    return value


def _pin(value: object) -> object:
    names = [name for name in value if name is not None] if isinstance(value, list) else [value]
    if not all(map(is_name, names)):
        raise Invalid(f"must be a node's name or a list of them, not {shown(value)}")
    if isinstance(value, list) and len(value) > limits.REPLICAS:
        raise Invalid(f"has more than the limit of {limits.REPLICAS:,} items")
    return tuple(value) if isinstance(value, list) else value


_COUNT_SCHEMA = {"type": "integer", "minimum": 0, "maximum": limits.REPLICAS}
_PIN_SCHEMA = {"anyOf": [NAME_SCHEMA, {"type": "null"}]}
Replicas = Annotated[
    int | Literal["all"], *read_by(_replicas, {"anyOf": [_COUNT_SCHEMA, {"const": "all"}]})
]
Pin = Annotated[
    str | tuple[str | None, ...],
    *read_by(_pin, {"anyOf": [NAME_SCHEMA, {"type": "array", "items": _PIN_SCHEMA}]}),
    Stored(lambda pin: pin if isinstance(pin, str) else tuple(pin)),
]
_NodeNames = Annotated[tuple[Name, ...], Field(max_length=limits.NAMED_NODES)]


@dataclass(frozen=True, slots=True, kw_only=True)
class Selection:
    """Nodes picked by name and label. All that is given must hold."""

    __pydantic_config__ = CLOSED

    selector: LabelPairs = ()
    """Labels that the node must have."""
    pattern: Glob | None = None
    """A glob on the whole node name."""
    regex: Regex | None = None
    """An RE2 regular expression on the whole node name."""
    nodes: _NodeNames | None = None
    """An allow list. An empty one allows no node."""
    exclude: _NodeNames = ()
    """A deny list."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Demands(Selection):
    """The fields of a request that say what one replica asks of its node."""

    needs: Needs = ()
    """The resources of each replica."""
    gpu: CardAsk | None = None
    """Which cards it may use."""
    affinity: Annotated[tuple[Affinity, ...], Field(max_length=limits.CONSTRAINT_ENTRIES)] = ()
    spread: Annotated[tuple[Spread, ...], Field(max_length=limits.CONSTRAINT_ENTRIES)] = ()
    exact: Flag = False
    """Take a whole empty node whose capacity equals each need."""
    profile: Name = "default"
    all_pools: Flag = False
    """Let an "all" workload into pools that are set aside. Only on the control topic."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Pace:
    """How an update is rolled out."""

    __pydantic_config__ = CLOSED
    max_surge: Count = 0
    """This many replicas at a time first start on another node, and cost no budget."""
    canary: Count = 0
    """Pause once this many have the new revision, until `workload.promote`."""
    deadline_s: Annotated[Seconds, Field(gt=0)] = 600
    """Halt if no replica of the new revision has started for this long."""
    auto_revert: Flag = False
    """Let a halt revert it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Role(Selection):
    """Replicas of one kind. Its selection and node affinity must hold beside its workload's."""

    name: Name
    replicas: Count = 1
    needs: Needs = ()
    gpu: CardAsk | None = None
    """In place of the workload's."""
    affinity: Annotated[tuple[Affinity, ...], Field(max_length=limits.CONSTRAINT_ENTRIES)] = ()

    def __post_init__(self) -> None:
        if any(entry.kind != "node" for entry in self.affinity):
            raise Invalid("a role can add only node affinity", "affinity")


class Lineup:
    """A spec for each role, with all that its replicas ask for."""

    __slots__ = ("ends", "specs")

    def __init__(self, specs: "tuple[Spec, ...]", roles: tuple[Role, ...]) -> None:
        self.specs = specs
        self.ends = [*accumulate(role.replicas for role in roles)]

    def of(self, number: int) -> "Spec":
        """A replica past the end, which an update is about to remove, counts as of the last."""
        return self.specs[min(bisect_right(self.ends, number), len(self.specs) - 1)]


class Part(NamedTuple):
    """What marks the spec of one role."""

    role: str
    pattern: str | None
    regex: str | None


_Derived = read_by(lambda value: value, {})
_SIZE = ("needs", "exact")
_constraints_of = attrgetter(*(each.name for each in fields(Demands) if each.name not in _SIZE))


@dataclass(frozen=True, slots=True, kw_only=True)
class Spec(Demands):
    """A request without its names, labels and data. Workloads that ask alike share one."""

    replicas: Replicas = 1
    """A count, or "all" for `per_node` replicas on each node that is selected."""
    per_node: PositiveCount = 1
    min_replicas: Count | None = None
    """Place as many as fit, or nothing if fewer than this do."""
    prefer: Name | None = None
    """A node that wins when it is eligible and holds none of this workload."""
    target: Name | None = None
    """The only node for new replicas. It must pass every check."""
    pin: Pin | None = None
    """A node, or one or null for each replica, that is used whatever the checks say."""
    on_node_loss: Literal["keep", "replace"] = "keep"
    movable: Flag = True
    handover: Flag = False
    """Book a moving replica on both nodes until the new one reports that it started."""
    handover_timeout_s: Annotated[Seconds, Field(gt=0)] | None = None
    """A handover that takes this long counts as failed."""
    max_unavailable: MaxUnavailable | None = None
    """Its budget: no disruption may leave more of its replicas unavailable."""
    rollout: Pace | None = None
    """Roll updates out. With no budget, it means a `max_unavailable` of 1."""
    alert: Literal["critical", "warn", "info"] | None = None
    """The highest level of its risks. By default critical, and for a job warn."""
    run_s: Annotated[Seconds, Field(gt=0)] | None = None
    """Makes it a job, which is released this long after it was placed."""
    roles: Annotated[tuple[Role, ...], Field(max_length=limits.ROLES)] = ()
    """In place of `replicas`, `min_replicas` and `needs`. Replicas are numbered through them."""
    within: Name | None = None
    """A topology, of which all its replicas share one domain."""
    gang: Flag = False
    """Keep it all or nothing for life."""
    preempt: Flag = False
    """Where it finds no room, evict replicas of a lower priority."""
    preemptible: Flag = True
    fence: Flag = True
    """False says that two copies of a `replace` replica do no harm: cut off, it runs on."""

    text: bytes = field(init=False, default=b"", compare=False, repr=False)
    template: Annotated[Template, *read_by(lambda template: template, {})] = field(
        init=False, default=cast(Template, None), compare=False, repr=False
    )
    lineup: Annotated[Lineup | None, *_Derived] = field(
        init=False, default=None, compare=False, repr=False
    )
    part: Annotated[Any, *_Derived] = field(init=False, default=None, compare=False, repr=False)
    is_usual: bool = field(init=False, default=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.roles:
            self._check_roles()
        self.derive()
        self._check_counts()
        for spec in self.lineup.specs if self.lineup else ():
            check_size(spec.affinity, spec.spread)
        if self.affinity or self.spread:
            check_size(self.affinity, self.spread)
            self._check_effort()

    def derive(self) -> None:
        key = encoded([_constraints_of(self), self.part and tuple(self.part)])
        constraints = Constraints(key, self.affinity, self.spread)
        object.__setattr__(self, "template", Template(constraints, self.needs, self.exact))
        is_ranked = constraints.node_affinity or constraints.wishes
        is_usual = not is_ranked and _has_usual_fields(self) and key.isascii()
        object.__setattr__(self, "is_usual", is_usual)
        if self.roles:
            object.__setattr__(self, "replicas", sum(role.replicas for role in self.roles))
            object.__setattr__(
                self, "lineup", Lineup(tuple(map(self._for, self.roles)), self.roles)
            )

    def _for(self, role: Role) -> "Spec":
        nodes = self.nodes if role.nodes is None else role.nodes
        if self.nodes is not None and role.nodes is not None:
            nodes = tuple(sorted({*self.nodes} & {*role.nodes}))
        spec = self.with_needs(role.needs, b"")
        for name, value in {
            "roles": (),
            "lineup": None,
            "part": Part(role.name, role.pattern, role.regex),
            "selector": tuple(sorted({*self.selector, *role.selector})),
            "nodes": nodes,
            "gpu": role.gpu or self.gpu,
            "exclude": (*self.exclude, *role.exclude),
            "affinity": _both(self.affinity, role.affinity),
        }.items():
            object.__setattr__(spec, name, value)
        spec.derive()
        return spec

    def of(self, number: int) -> "Spec":
        """What one replica asks for."""
        return self.lineup.of(number) if self.lineup else self

    @property
    def role(self) -> str | None:
        return self.part.role if self.part else None

    @property
    def highest_alert(self) -> str:
        return self.alert or ("critical" if self.run_s is None else "warn")

    def _check_roles(self) -> None:
        if len({role.name for role in self.roles}) < len(self.roles):
            raise Invalid("two have the same name", "roles")
        if not 0 < sum(role.replicas for role in self.roles) <= limits.REPLICAS:
            raise Invalid(f"must have from 1 to the limit of {limits.REPLICAS:,} replicas", "roles")
        pairs = len(_required(self.affinity)) * max(len(_required(r.affinity)) for r in self.roles)
        if pairs > limits.CONSTRAINT_ENTRIES:
            problem = "times the workload's required node affinity entries is over the limit of"
            raise Invalid(f"{problem} {limits.CONSTRAINT_ENTRIES}", "roles.affinity")

    def with_needs(self, needs: Amounts, text: bytes) -> "Spec":
        """Many specs differ only in size, and copying one is far quicker than reading another."""
        spec = _Unfrozen(*_values_of(self))
        spec.needs = needs
        spec.text = text
        spec.template = self.template.sized(needs, self.exact, is_shared=text is self.text)
        spec.__class__ = Spec
        return cast(Spec, spec)

    def _check_effort(self) -> None:
        """Each of these entries is judged again for each replica."""
        entries = len(self.spread) + len(self.template.peer_affinity)
        most = limits.REPLICAS_TIMES_ENTRIES
        if self.replicas != "all" and self.replicas * entries > most:
            problem = f"times {entries} spread and workload affinity entries"
            raise Invalid(f"{problem} is over the limit of {most:,}", "replicas")

    def _check_counts(self) -> None:
        if self.replicas == "all":
            if self.pin is not None:
                raise Invalid('cannot be used with "replicas": "all"', "pin")
            if self.rollout and self.rollout.max_surge:
                raise Invalid('cannot be used with "replicas": "all"', "rollout.max_surge")
            if self.gang or self.within:
                raise Invalid(
                    'cannot be used with "replicas": "all"', "gang" if self.gang else "within"
                )
            return
        if self.per_node != 1 or self.all_pools:
            raise Invalid('needs "replicas": "all"', "all_pools" if self.all_pools else "per_node")
        if (self.min_replicas or 0) > self.replicas:
            raise Invalid(f"is more than replicas ({self.replicas})", "min_replicas")
        if self.gang and self.fewest_replicas < self.replicas:
            raise Invalid("cannot be below replicas in a gang", "min_replicas")
        if isinstance(self.pin, tuple) and len(self.pin) - self.pin.count(None) > self.replicas:
            raise Invalid(f"names too many nodes, as replicas is {self.replicas}", "pin")

    def means_the_same(self, other: "Spec") -> bool:
        """Whether they differ at most in a default that one of them spells out."""
        return self is other or _meaning_of(self) == _meaning_of(other)

    def differs_only_in_count(self, other: "Spec") -> bool:
        are_counts = "all" not in (self.replicas, other.replicas)
        return are_counts and _all_but_count(self) == _all_but_count(other)

    @property
    def is_fenced(self) -> bool:
        """Whether an agent that is cut off must stop its replicas."""
        return self.on_node_loss == "replace" and self.fence

    @property
    def spelt_min_replicas(self) -> int | None:
        return self.min_replicas if self.replicas == "all" else self.fewest_replicas

    @property
    def fewest_replicas(self) -> int:
        """How many replicas it takes for a request to count as placed."""
        if self.replicas == "all":
            return self.min_replicas or 1
        return self.replicas if self.min_replicas is None else self.min_replicas

    @property
    def pinned_nodes(self) -> tuple[str | None, ...]:
        """The node of replica 0, 1 and so on, as far as any is pinned."""
        if isinstance(self.pin, str):
            return (self.pin,) * int(self.replicas)
        return self.pin or ()


def _required(affinity: tuple[Affinity, ...]) -> list[Affinity]:
    return [entry for entry in affinity if entry.required and entry.kind == "node"]


def _both(first: tuple[Affinity, ...], second: tuple[Affinity, ...]) -> tuple[Affinity, ...]:
    """Any one required node entry of a list is enough, so each is joined with each of the other."""
    if not (_required(first) and _required(second)):
        return *first, *second
    joined = (
        replace(one, match=one.match + other.match)
        for one in _required(first)
        for other in _required(second)
    )
    return *joined, *(entry for entry in (*first, *second) if not _required((entry,)))


_OF_PLACING = "needs", "selector", "affinity", "spread", "preemptible"
_OF_LATER = "on_node_loss", "fence", "movable", "handover", "handover_timeout_s", "alert"
_has_usual_fields = has_only(Spec, {*_OF_PLACING, *_OF_LATER})
"""Those that the express path knows. It takes one replica, which only headroom ranks."""

_SPELT = {"min_replicas": "spelt_min_replicas", "alert": "highest_alert"}
_MEANT = [_SPELT.get(each.name, each.name) for each in fields(Spec) if each.compare]
_meaning_of = attrgetter(*_MEANT)
_all_but_count = attrgetter(*(name for name in _MEANT if not name.endswith("replicas")))
_NAMES = [each.name for each in fields(Spec)]
_values_of = attrgetter(*_NAMES)
_Unfrozen: Any = type(
    "Unfrozen",
    (Spec,),
    {
        "__slots__": (),
        "__init__": vars(make_dataclass("Fields", _NAMES))["__init__"],
        "__setattr__": object.__setattr__,
        "__delattr__": object.__delattr__,
    },
)
"""A spec while it is copied: setting a frozen field costs ten times as much."""
