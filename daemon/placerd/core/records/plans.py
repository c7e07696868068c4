"""The two records of a rebalance of the fleet: its `route`, and its `progress`."""

from placerd.core.state import State
from placerd.model.events.base import Author
from placerd.model.values import Json
from placerd.model.words import Goal
from placerd.state.fleet_plan import Footing, Hop, Progress, Route


def plan_record(state: State, name: str) -> Json | None:
    if name == "progress":
        progress = state.progress
        return progress._asdict() | {"author": progress.author._asdict()} if progress else None
    return route_record(state.route) if state.route else None


def route_record(route: Route) -> Json:
    return {
        "steps": [[hop._asdict() for hop in hops] for hops in route.steps],
        "floors": {name: floor._asdict() for name, floor in route.floors.items()},
    }


def read_route(record: Json) -> Route:
    steps = [tuple(Hop(**hop) for hop in hops) for hops in record["steps"]]
    return Route(steps, {name: Footing(**floor) for name, floor in record["floors"].items()})


def load_plan(state: State, name: str, record: Json | None) -> None:
    if record is None:
        (state.set_progress if name == "progress" else state.set_route)(None)
    elif name == "progress":
        read: Json = {"author": Author(**record["author"]), "goal": Goal(record["goal"])}
        state.set_progress(Progress(**record | read))
    else:
        state.set_route(read_route(record))
