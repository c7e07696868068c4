"""The smallest single changes that would place a rejected request.

The columns say which changes could be enough. Where only room is at stake that is exact; any
other change is tried with the real planner, within a bound, before it is offered.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial

import orjson

from placerd.model.decode import read_spec, wire_fields
from placerd.model.errors import Invalid
from placerd.model.events.commands import Command, Quota, RulePut
from placerd.model.limits import LABELS
from placerd.model.outputs.parts import (
    Hint,
)
from placerd.model.quantities import BASIC, plain_amounts, readable
from placerd.model.values import Json
from placerd.model.wording import counted, listed, lookalikes
from placerd.placement.applied import PluginError
from placerd.placement.checks import catalogue as checks
from placerd.placement.checks.reserved import ahead_of
from placerd.placement.choose.caches import CachedInventory
from placerd.placement.explain.near_misses import NearMisses
from placerd.placement.plan.request import place
from placerd.placement.plan.spelling import is_on_no_node, similar_label
from placerd.placement.plan.verdict import Verdict
from placerd.state.workloads import Workload

_FREE_TRIALS = 3
_TRIAL_REPLICAS = 256  # after the free trials, how many replicas may be tried in all
_LEAST_TRIAL_COST = 8
_MOST_SPELLINGS = 64
_MOST_RULES = 4


Foresee = Callable[[Callable[[], None]], bool]
"""Makes a command's change and all that follows from it. False if that cannot be foreseen."""


def hints(
    inventory: CachedInventory, ask: Workload, verdict: Verdict, foresee: Foresee
) -> list[Hint]:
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
        self, inventory: CachedInventory, ask: Workload, verdict: Verdict, foresee: Foresee
    ) -> None:
        self._inventory, self._ask, self._verdict = inventory, ask, verdict
        self._foresee = foresee
        self._misses = NearMisses(inventory, ask)
        self.trials = self._spent = 0
        self._victims: list[str] = []  # of the last trial

    def find(self) -> list[Hint]:
        found = [*self._fewer_replicas(), *self._smaller_needs(), *self._uncordon()]
        found += [*self._preempt(), *self._higher_limit(), *self._backfill()]
        found += [*self._respellings(), *self._other_topologies(), *self._drops()]
        if not found and (self._inventory.pools.any_reserves or self._inventory.rules.stored):
            found += [*self._pool_labels(), *self._rules_to_delete()]
        return found or list(self._all_needs_smaller())

    def _try(
        self, change: Json, command: Callable[[], None] | None = None, is_free: bool = False
    ) -> int | None:
        """How many replicas the changed request would hold; None if it would not be placed."""
        inventory, spec = self._inventory, self._ask.spec
        self.trials += 1
        count = len(inventory.fleet) if spec.replicas == "all" else spec.replicas
        self._spent += max(count, _LEAST_TRIAL_COST)
        if not is_free and self.trials > _FREE_TRIALS and self._spent > _TRIAL_REPLICAS:
            return None
        fields = {k: v for k, v in (orjson.loads(spec.text) | change).items() if v is not None}
        ask = replace(self._ask, labels=fields.pop("labels", self._ask.labels))
        with inventory.log.trial():
            if command and not self._foresee(command):
                return None
            try:
                verdict = place(inventory, replace(ask, spec=read_spec(fields)))
                if verdict.placed:
                    self._victims = sorted({step.workload.name for step in verdict.evicted})
                    return len(inventory.workloads[self._ask.name].replicas)
            except (Invalid, PluginError):
                pass
        return None

    def _works(self, change: Json) -> bool:
        return self._misses.is_exact or self._try(change) is not None

    def _fewer_replicas(self) -> Iterator[Hint]:
        spec, most = self._ask.spec, self._verdict.fitted
        if spec.roles:
            return
        if spec.replicas == "all" and spec.min_replicas is None:
            if most and self._try(change := {"min_replicas": most}) is not None:
                yield _hint(change, "give min_replicas, to let it stop where it no longer fits")
            return
        field = "replicas" if spec.min_replicas is None else "min_replicas"
        if most and not self._misses.is_exact:  # a search may find room for more than fitted
            most = self._try({"min_replicas": 1}) or most
        if 0 < most < spec.fewest_replicas and self._works({field: most}):
            at_least = "" if field == "replicas" else "a minimum of "
            yield _hint({field: most}, f"ask for {at_least}{counted(most, 'replica')}")

    def _preempt(self) -> Iterator[Hint]:
        ask = self._ask
        is_open = not ask.spec.preempt and self._inventory.has_priority_below(ask.priority)
        if is_open and self._try(change := {"preempt": True}, is_free=True) is not None:
            yield _hint(change, f"set preempt, to evict {listed(self._victims)}")

    def _higher_limit(self) -> Iterator[Hint]:
        inventory = self._inventory
        if (quota := inventory.quotas.stored.get(self._verdict.quota or "")) is None:
            return
        used, adds = (
            inventory.quotas.accounts[quota.name].used,
            inventory.added_by(self._ask, fewest=True),
        )
        wanted = {name: used.get(name, 0) + adds[name] for name in quota.limit if adds.get(name)}
        higher = {name: most for name, most in wanted.items() if most > quota.limit[name]}
        raised = replace(quota, limit=quota.limit | higher)
        if (
            higher
            and self._try({}, partial(inventory.put_setting, Quota, quota.name, raised)) is not None
        ):
            given = {
                k: v for k, v in orjson.loads(quota.body).items() if k not in wire_fields(Command)
            }
            amounts = listed([f"{readable(name, most)} {name}" for name, most in higher.items()])
            change = given | {"limit": plain_amounts(raised.limit.items())}
            yield {
                "change": change,
                "message": f"raise the limit of the quota {quota.name} to {amounts}",
            }

    def _backfill(self) -> Iterator[Hint]:
        inventory = self._inventory
        if not (inventory.reservations and self._misses.could_mend(checks.RESERVED)):
            return
        starts = {each.start_ms(inventory.now_ms) or 0 for each in ahead_of(inventory, self._ask)}
        for start_ms in sorted(starts, reverse=True)[:_FREE_TRIALS]:
            run_s = (start_ms - inventory.now_ms) // 1000
            if run_s > 0 and self._try(change := {"run_s": run_s}) is not None:
                yield _hint(change, f"end within {run_s:,} s, to use room that is held until then")
                return

    def _needs_with(self, changed: dict[str, int]) -> Json:
        needs = dict(self._ask.spec.needs) | changed
        return {"needs": plain_amounts(pair for pair in needs.items() if pair[1])}

    def _smaller_needs(self) -> Iterator[Hint]:
        if self._ask.spec.exact:
            return
        for name, _ in self._ask.spec.needs:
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
        if not (selector and self._misses.could_mend(checks.SELECTOR)):
            return
        fleet = self._inventory.fleet
        for key, value in selector.items():
            label = fleet.label(key)
            known = label.present(_MOST_SPELLINGS)
            if value in known:
                continue
            alike = [form for form in lookalikes(value) if label.among([form], fleet.all).any()]
            for near in alike[:1] or get_close_matches(value, known, n=1):
                if self._try(change := {"selector": selector | {key: near}}) is not None:
                    unlike = "whose accents are encoded differently" if alike else None
                    yield _hint(change, f"select {key}={near}, {unlike or f'not {key}={value}'}")

    def _other_topologies(self) -> Iterator[Hint]:
        """A spread over a label that no node has may be meant for one with a prefix."""
        spec, fleet = self._ask.spec, self._inventory.fleet
        for number, spread in enumerate(spec.spread):
            topology = spread.topology
            if is_on_no_node(fleet, topology) and (near := similar_label(fleet, topology)):
                entries = orjson.loads(spec.text)["spread"]
                entries[number]["topology"] = near
                if self._try(change := {"spread": entries}) is not None:
                    yield _hint(change, f"spread over {near}, not {topology}")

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
        spec = self._ask.spec
        given = orjson.loads(spec.text)
        for check, code in checks.CODES.items():
            is_mended = False
            for change, what, is_last_resort in check.relax(spec, given):
                could_help = not (is_last_resort and is_mended) and self._misses.could_mend(code)
                if could_help and self._try(change) is not None:
                    is_mended = True
                    yield _hint(change, f"drop {what}")
