"""The records of what `tight` has learnt: `seen`, `mix`, and one for each shape in the tally."""

from typing import Any

import orjson

from placerd.core.state import State
from placerd.model.cards import CardAsk
from placerd.model.values import Json
from placerd.state.cards import Want
from placerd.state.demand import Mix, Shape


def _listed(shape: Shape) -> list[Any]:
    thousandths, ask = shape.want
    return [shape.cpu, shape.memory, thousandths, ask.memory, ask.models]


def _shape(listed: list[Any]) -> Shape:
    cpu, memory, thousandths, card_memory, models = listed
    ask = CardAsk(models=models and tuple(models), memory=card_memory)
    return Shape(cpu, memory, Want(thousandths, ask))


def demand_key(key: Shape | str) -> str:
    return key if isinstance(key, str) else orjson.dumps(_listed(key)).decode()


def demand_record(state: State, name: str) -> Json | None:
    demand = state.demand
    if name == "seen":
        return {"seen": demand.seen}
    if name == "mix":
        shapes = [(_listed(shape), weight) for shape, weight in demand.mix.shapes]
        return {"shapes": shapes, "prices": demand.mix.prices, "worths": demand.mix.worths}
    weight = demand.tally.get(_shape(orjson.loads(name)))
    return None if weight is None else {"weight": weight}


def load_demand(state: State, name: str, record: Json | None) -> None:
    demand, record = state.demand, record or {}
    if name == "seen":
        demand.set_seen(record.get("seen", 0))
    elif name == "mix":
        shapes = [(_shape(listed), weight) for listed, weight in record.get("shapes", ())]
        prices, worths = (tuple(map(tuple, record.get(key, ()))) for key in ("prices", "worths"))
        demand.set_mix(Mix(tuple(shapes), prices, worths))
    else:
        demand.set_weight(_shape(orjson.loads(name)), record.get("weight"))
