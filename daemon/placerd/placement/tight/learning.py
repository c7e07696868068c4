"""Learning the mix of work from a cell's requests."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from placerd.model.quantities import WHOLE
from placerd.model.spec import Spec
from placerd.placement.tight.worth import worths_of
from placerd.state.cards import Want
from placerd.state.demand import Demand, Mix, Shape, shape_of
from placerd.state.fleet import Fleet
from placerd.state.inventory import Inventory

PERIOD = 1024  # replicas between two mixes; until then, one is made each time that they double
_MOST_OF_A_REQUEST = 32  # so that one large workload does not drown the rest
_ONE = 256  # the weight of a replica that was just asked for
_FADING = 4  # each period takes this part of every weight
_LEAST_WEIGHT = 16
_MOST_TALLIED = 512
_COMMONEST = 32
_MOST_MERGED = 16
_HIGHEST_PRICE = 3 * WHOLE

Weighted = list[tuple[Shape, int]]


def learn(inventory: Inventory, spec: Spec, held: int) -> None:
    """Count the replicas that a request asks for beyond the `held` ones."""
    if spec.replicas == "all" or spec.pin is not None:
        return
    demand, added = inventory.demand, spec.replicas - held
    counted = min(added, _MOST_OF_A_REQUEST)
    before = seen = demand.seen
    for place in range(counted):
        if shape := shape_of(spec.of(held + place * added // counted)):
            demand.set_weight(shape, demand.tally.get(shape, 0) + _ONE)
            seen += 1
    if seen == before:
        return
    demand.set_seen(seen)
    is_period_over = seen // PERIOD > before // PERIOD
    if is_period_over or seen.bit_length() > before.bit_length():
        prices = _prices(demand.tally, inventory.fleet)
        worths = worths_of(_shares(demand.tally, inventory.fleet))
        demand.set_mix(Mix(typical(demand.tally), prices, worths))
    if is_period_over:
        _fade(demand)


def _fade(demand: Demand) -> None:
    for place, (shape, weight) in enumerate(_commonest_first(demand.tally)):
        is_kept = place < _MOST_TALLIED and weight >= _LEAST_WEIGHT
        demand.set_weight(shape, weight - weight // _FADING if is_kept else None)


def _commonest_first(tally: Mapping[Shape, int]) -> Weighted:
    """Ties do not go by the tally's own order, which a new leader does not share."""

    def order(item: tuple[Shape, int]) -> tuple[object, ...]:
        (cpu, memory, (thousandths, ask)), weight = item
        return -weight, thousandths, cpu, memory, ask.memory or 0, ask.models or ()

    return sorted(tally.items(), key=order)


def typical(tally: Mapping[Shape, int]) -> tuple[tuple[Shape, int], ...]:
    """The commonest shapes. Rarer ones that ask the same of cards count as one of mean size."""
    ranked = _commonest_first(tally)
    alike = defaultdict[Want, Weighted](list)
    for shape, weight in ranked[_COMMONEST:]:
        alike[shape.want].append((shape, weight))
    merged = {}
    for want, members in alike.items():
        total = sum(weight for _, weight in members)
        cpu = sum(shape.cpu * weight for shape, weight in members) // total
        memory = sum(shape.memory * weight for shape, weight in members) // total
        merged[Shape(cpu, memory, want)] = total
    return *ranked[:_COMMONEST], *_commonest_first(merged)[:_MOST_MERGED]


def _shares(tally: Mapping[Shape, int], fleet: Fleet) -> Counter[int]:
    """The weight of each share. Memory counts as a share of the commonest card that has so much."""
    memories = Counter[int]()
    if not all(shape.want.thousandths for shape in tally):
        cards = (card for node in fleet.nodes if node.cards for card in node.cards.listed)
        memories.update(card.memory for card in cards if card.memory)
    commonest = sorted(memories, key=lambda memory: (-memories[memory], memory))
    shares = Counter[int]()
    for (_, _, (share, ask)), weight in tally.items():
        if not share and (asked := ask.memory):
            share = asked * WHOLE // next((each for each in commonest if each >= asked), asked)
        if 0 < share < WHOLE:
            shares[share] += weight
    return shares


def _prices(tally: Mapping[Shape, int], fleet: Fleet) -> tuple[tuple[str, int], ...]:
    """For each model: the share of demand that names it, over the share of supply open to that."""
    asked = Counter[tuple[str, ...] | None]()
    for shape, weight in tally.items():
        asked[shape.want.ask.models] += weight * (shape.want.thousandths or WHOLE)
    if not any(asked):
        return ()
    free = Counter[str | None]()
    for node in fleet.nodes:
        if node.cards and node.steady and not node.description.cordoned:
            for card in node.cards.listed:
                free[card.model] += node.cards.free_thousandths(card)
    prices = Counter[str]()
    all_asked, all_free = asked.total(), free.total()
    for models, amount in asked.items():
        if open_to := {model for model in models or () if free[model]}:
            supply = sum(free[model] for model in open_to)
            prices.update(dict.fromkeys(open_to, WHOLE * amount * all_free // (all_asked * supply)))
    return tuple(sorted((model, min(price, _HIGHEST_PRICE)) for model, price in prices.items()))
