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
    if state.route is None:
        return None
    return {
        "steps": [[hop._asdict() for hop in hops] for hops in state.route.steps],
        "floors": {name: floor._asdict() for name, floor in state.route.floors.items()},
    }


def load_plan(state: State, name: str, record: Json | None) -> None:
    if record is None:
        (state.set_progress if name == "progress" else state.set_route)(None)
    elif name == "progress":
        read: Json = {"author": Author(**record["author"]), "goal": Goal(record["goal"])}
        state.set_progress(Progress(**record | read))
    else:
        steps = [tuple(Hop(**hop) for hop in hops) for hops in record["steps"]]
        floors = {name: Footing(**floor) for name, floor in record["floors"].items()}
        state.set_route(Route(steps, floors))
