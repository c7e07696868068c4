"""The smallest single changes that would place a rejected request.

The columns say which changes could be enough. Where only room is at stake that is exact; any
other change is tried with the real planner, within a limit, before it is offered.
"""

from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from functools import partial
from typing import NamedTuple

import orjson

from placerd.model.decode import read_spec
from placerd.model.errors import Invalid
from placerd.model.events.commands import RulePut
from placerd.model.limits import LABELS
from placerd.model.outputs.parts import (
    Hint,
)
from placerd.model.quantities import BASIC, plain_amounts, readable
from placerd.model.values import Json
from placerd.model.wording import counted, listed
from placerd.placement.checks import catalogue as checks
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.explain.near_misses import NearMisses
from placerd.placement.plan.request import Ask, Verdict, place
from placerd.placement.plugins import PluginError

_FREE_TRIALS = 3
_TRIAL_REPLICAS = 256  # after the free trials, how many replicas may be tried in all
_LEAST_TRIAL_COST = 8
_MOST_SPELLINGS = 64
_MOST_RULES = 4


class _Drop(NamedTuple):
    check: int
    change: Json
    what: str


Foresee = Callable[[Callable[[], None]], bool]
"""Makes a command's change and all that follows from it. False if that cannot be foreseen."""


def hints(inventory: CachedInventory, ask: Ask, verdict: Verdict, foresee: Foresee) -> list[Hint]:
    if verdict.is_final or not inventory.fleet.nodes:
        return []
    if verdict.hints is not None:
        return verdict.hints
    hinter = _Hinter(inventory, ask, verdict, foresee)
    found = hinter.find()
    if not hinter.trials:  # whose result can depend on more than the nodes
        verdict.hints = found
    return found


def _hint(change: Json, message: str) -> Hint:
    return {"change": {"type": "workload.place", **change}, "message": message}


class _Hinter:
    def __init__(
        self, inventory: CachedInventory, ask: Ask, verdict: Verdict, foresee: Foresee
    ) -> None:
        self._inventory, self._ask, self._verdict = inventory, ask, verdict
        self._foresee = foresee
        self._misses = NearMisses(inventory, ask)
        self.trials = self._spent = 0

    def find(self) -> list[Hint]:
        found = [*self._fewer_replicas(), *self._smaller_needs(), *self._uncordon()]
        if not self._misses.is_exact or self._ask.spec.scope_key:
            found += [*self._respellings(), *self._drops()]
        if not found and (self._inventory.pools.any_reserves or self._inventory.rules.stored):
            found += [*self._pool_labels(), *self._rules_to_delete()]
        return found or list(self._all_needs_smaller())

    def _try(self, change: Json, command: Callable[[], None] | None = None) -> int | None:
        """How many replicas the changed request would hold; None if it would not be placed."""
        inventory, spec = self._inventory, self._ask.spec
        self.trials += 1
        count = len(inventory.fleet) if spec.replicas == "all" else spec.replicas
        self._spent += max(count, _LEAST_TRIAL_COST)
        if self.trials > _FREE_TRIALS and self._spent > _TRIAL_REPLICAS:
            return None
        fields = {k: v for k, v in (orjson.loads(spec.text) | change).items() if v is not None}
        ask = self._ask._replace(labels=fields.pop("labels", self._ask.labels))
        with inventory.log.trial():
            if command and not self._foresee(command):
                return None
            try:
                if place(inventory, ask._replace(spec=read_spec(fields))).placed:
                    return len(inventory.workloads[self._ask.name].replicas)
            except (Invalid, PluginError):
                pass
        return None

    def _works(self, change: Json) -> bool:
        return self._misses.is_exact or self._try(change) is not None

    def _fewer_replicas(self) -> Iterator[Hint]:
        spec, most = self._ask.spec, self._verdict.fitted
        field = "replicas" if spec.min_replicas is None else "min_replicas"
        if most and not self._misses.is_exact:  # a search may find room for more than fitted
            most = self._try({"min_replicas": 1}) or most
        if 0 < most < spec.fewest_replicas and self._works({field: most}):
            at_least = "" if field == "replicas" else "a minimum of "
            yield _hint({field: most}, f"ask for {at_least}{counted(most, 'replica')}")

    def _needs_with(self, changed: dict[str, int]) -> Json:
        needs = dict(self._ask.spec.needs) | changed
        return {"needs": plain_amounts(pair for pair in needs.items() if pair[1])}

    def _smaller_needs(self) -> Iterator[Hint]:
        for name, _ in () if self._ask.spec.exact else self._ask.spec.needs:
            most = self._misses.most_that_fits(name)
            if most and not self._works(self._needs_with({name: most})):
                most = self._largest_that_works(name, self._misses.rooms_below(name, most))
            if most:
                message = f"ask for at most {readable(name, most)} {name}"
                yield _hint(self._needs_with({name: most}), message)
            elif most == 0 and name not in BASIC:
                change = self._needs_with({name: 0})
                if self._try(change) is not None:  # the columns do not say that the rest fits
                    yield _hint(change, f"ask for no {name}")

    def _largest_that_works(self, name: str, amounts: Sequence[int]) -> int | None:
        largest, low, high, middle = None, 0, len(amounts) - 1, 0
        while low <= high:
            if self._works(self._needs_with({name: amounts[middle]})):
                largest, low = amounts[middle], middle + 1
            else:
                high = middle - 1
            middle = (low + high + 1) // 2
        return largest

    def _all_needs_smaller(self) -> Iterator[Hint]:
        """When every node is short of several resources, what the closest one has."""
        smaller = self._misses.closest_room()
        if smaller and self._works(change := self._needs_with(smaller)):
            amounts = listed([f"{readable(name, held)} {name}" for name, held in smaller.items()])
            yield _hint(change, f"ask for at most {amounts}")

    def _uncordon(self) -> Iterator[Hint]:
        inventory = self._inventory
        for node in self._misses.worth_uncordoning():
            opened = node.description._replace(cordoned=False, drain=None)
            if self._try({}, partial(inventory.describe_node, node, opened)) is not None:
                change = {"type": "node.uncordon", "node": node.name}
                yield {"change": change, "message": f"uncordon {node.name}"}
                return

    def _respellings(self) -> Iterator[Hint]:
        """A selector's value that no node has may be a slip for one that some do."""
        selector = dict(self._ask.spec.selector)
        for key, value in selector.items() if self._misses.could_mend(checks.SELECTOR) else ():
            label = self._inventory.fleet.label(key)
            known = label.present(_MOST_SPELLINGS)
            for near in () if value in known else get_close_matches(value, known, n=1):
                if self._try(change := {"selector": selector | {key: near}}) is not None:
                    yield _hint(change, f"select {key}={near}, not {key}={value}")

    def _pool_labels(self) -> Iterator[Hint]:
        """The labels for which a pool with room is set aside."""
        labels = self._ask.labels
        for pool in self._misses.pools_with_room():
            lacking = {
                key: min(values)
                for key, values in pool.only_for.items()
                if labels.get(key) not in values
            }
            change = {"labels": labels | lacking}
            if lacking and len(change["labels"]) <= LABELS and self._try(change) is not None:
                pairs = listed([f"{key}={value}" for key, value in lacking.items()])
                yield _hint(change, f"label it {pairs}, if it may use the pool {pool.name}")

    def _rules_to_delete(self) -> Iterator[Hint]:
        inventory = self._inventory
        ties = inventory.rules.ties(self._ask.name)
        strict = tuple(rule for rule in ties.node_rules if rule.strict)
        for rule in (*strict, *ties.together, *ties.apart)[:_MOST_RULES]:
            if self._try({}, partial(inventory.put_setting, RulePut, rule.name, None)) is not None:
                change = {"type": "rule.delete", "name": rule.name}
                yield {"change": change, "message": f"delete the {rule.kind} rule {rule.name}"}

    def _drops(self) -> Iterator[Hint]:
        mended = set()
        for check, change, what in self._droppable():
            is_broader = what == "the whole selector" and check in mended
            could_help = not is_broader and self._misses.could_mend(check)
            if could_help and self._try(change) is not None:
                mended.add(check)
                yield _hint(change, f"drop {what}")

    def _droppable(self) -> Iterator[_Drop]:
        spec = self._ask.spec
        given = orjson.loads(spec.text)
        for field, check in _FIELD_CHECKS.items():
            if field in given:
                yield _Drop(check, {field: None}, f"`{field}`")
        for key, value in spec.selector:
            rest = {k: v for k, v in spec.selector if k != key}
            yield _Drop(checks.SELECTOR, {"selector": rest or None}, f"the selector {key}={value}")
        if len(spec.selector) > 1:
            yield _Drop(checks.SELECTOR, {"selector": None}, "the whole selector")
        yield from self._droppable_affinity(given.get("affinity", []))
        for n, spread in enumerate(spec.spread):
            change = {"spread": _without(given["spread"], [n])}
            yield _Drop(checks.SPREAD, change, f"the spread over {spread.topology}")

    def _droppable_affinity(self, given: list[Json]) -> Iterator[_Drop]:
        required = [(n, entry) for n, entry in enumerate(self._ask.spec.affinity) if entry.required]
        if of_nodes := [n for n, entry in required if entry.kind == "node"]:
            change = {"affinity": _without(given, of_nodes)}
            yield _Drop(checks.NODE_AFFINITY, change, "the required node affinity")
        for n, entry in required:
            if check := _AFFINITY_CHECKS.get(entry.kind):
                what = f"the required {entry.kind} affinity (entry {n})"
                yield _Drop(check, {"affinity": _without(given, [n])}, what)


_FIELD_CHECKS = {
    "exclude": checks.EXCLUDED,
    "nodes": checks.NODES,
    "target": checks.NODES,
    "pattern": checks.PATTERN,
    "regex": checks.PATTERN,
    "profile": checks.FIRST_FILTER,
    "exact": checks.EXACT,
}
_AFFINITY_CHECKS = {
    "workload": checks.WORKLOAD_AFFINITY,
    "workload-anti": checks.WORKLOAD_ANTI_AFFINITY,
}


def _without(entries: list[Json], places: list[int]) -> list[Json] | None:
    return [entry for n, entry in enumerate(entries) if n not in places] or None
