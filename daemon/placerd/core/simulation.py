"""What would happen if: the real engine, under an undo."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import count

from placerd.core.backlog import Chore, Phase
from placerd.core.decisions import placements
from placerd.core.follow_ups import FollowUps, can_move
from placerd.core.liveness import is_mass_outage
from placerd.core.news import Feed
from placerd.core.state import State
from placerd.model.errors import Invalid
from placerd.model.questions import QuerySimulate
from placerd.model.values import Json
from placerd.placement.hosts import Host
from placerd.placement.moves import Outcome, in_drain_order
from placerd.placement.plan import Ask, place
from placerd.placement.workloads import Replica, Workload

_MOST_SIMULATED_REPLICAS = 100_000


def simulate(state: State, question: QuerySimulate) -> Json:
    spec, results, zones = question.spec, list[Json](), Counter[str]()
    each = len(state.fleet) * spec.per_node if spec.replicas == "all" else spec.replicas
    if each * question.count > _MOST_SIMULATED_REPLICAS:
        raise Invalid(f"asks for over the limit of {_MOST_SIMULATED_REPLICAS:,} replicas", "count")
    why_not = None
    with state.log.trial():
        for _, name in zip(range(question.count), _unused_names(state, question), strict=False):
            if why_not is None or len(results) == 1:  # only the first can be bound by rules
                plan = place(state, Ask(name, spec, question.labels, question.data), explain=0)
                why_not = None if plan.placed else plan.why
            if why_not:
                results.append({"workload": name, "unplaced": why_not})
                continue
            placed = placements(state.workloads[name])
            results.append({"workload": name, "placements": placed})
            zones.update(entry["zone"] for entry in placed if entry["zone"] is not None)
    return _summary(results, zones)


def _unused_names(state: State, question: QuerySimulate) -> Iterator[str]:
    if question.workload not in state.workloads:
        yield question.workload
    for number in count(2):
        name = f"{question.workload}-{number}"
        if name not in state.workloads and not state.rules.ties(name).members:
            yield name


def _summary(results: list[Json], zones: Counter[str]) -> Json:
    unplaced = sum("unplaced" in result for result in results)
    return {"placed": results, "unplaced": unplaced, "zones": dict(sorted(zones.items()))}


class Rehearsal(FollowUps):
    """Replaces every movable replica on `hosts`, and publishes nothing."""

    def __init__(self, state: State, hosts: set[Host], already_lost: Collection[Host]) -> None:
        super().__init__(state, hosts.union(already_lost), lambda what, error: None)
        self._hosts = hosts
        self.stuck: dict[str, str] = {}  # why each workload's last try left replicas behind

    def _chores_of(self, name: str) -> dict[Chore, Workload]:
        chores = super()._chores_of(name).items()
        return {chore: wanted for chore, wanted in chores if chore.phase == Phase.NODE_LOSS}

    def _is_replaced(self, workload: Workload) -> bool:
        return can_move(workload)

    def _lost_to(self, workload: Workload) -> Collection[Host]:
        """What is kept on a node that was lost before would stay there, and take no room."""
        return self._lost if workload.spec.on_node_loss == "replace" else self._hosts

    def _is_paused(self) -> bool:
        return False

    def _failed(self, chore: Chore, error: Exception) -> None:
        self.stuck[chore.workload] = str(error)

    def _report(self, workload: Workload, outcome: Outcome, cause: str, why: str) -> None:
        for moved in outcome.moved:
            self._state.set_generation(moved.workload, self._state.seq)  # which makes it news
        if outcome.stuck:
            self.stuck[workload.name] = outcome.stuck.why


@contextmanager
def losing(
    state: State,
    hosts: Collection[Host],
    already_lost: Collection[Host],
    is_enough: Callable[[Rehearsal], bool] = lambda _: False,
) -> Iterator[Rehearsal]:
    """Inside, the nodes are lost and their replicas have been replaced as far as they can be."""
    with state.log.trial():
        for host in hosts:
            state.set_node(host, host.node._replace(ready=False))
        rehearsal = Rehearsal(state, set(hosts), already_lost)
        rehearsal.review_residents(hosts)
        rehearsal.finish(Feed(state.log), lambda: is_enough(rehearsal))
        yield rehearsal


def displaced_from(hosts: Collection[Host]) -> list[Replica]:
    replicas = [r for host in hosts for r in host.replicas if r.workload.spec.replicas != "all"]
    return sorted(replicas, key=lambda r: (in_drain_order(r.workload), r.number))


def fail(state: State, hosts: list[Host], already_lost: Collection[Host]) -> Json:
    results, zones, displaced = [], Counter[str](), displaced_from(hosts)
    with losing(state, hosts, already_lost) as rehearsal:
        for former in displaced:
            workload, host = former.workload, former.workload.replicas[former.number].host
            result = {"workload": workload.name, "replica": former.number, "from": former.host.name}
            if host is former.host:
                result["unplaced"] = rehearsal.stuck.get(workload.name) or _why_stuck(workload)
            else:
                result |= {"node": host.name, "zone": host.zone}
                zones.update([] if host.zone is None else [host.zone])
            results.append(result)
        offline = sum(not host.online for host in state.fleet.hosts)
    is_mass = is_mass_outage(offline, len(state.fleet))
    return _summary(results, zones) | {"lost_nodes": len(hosts), "mass_outage": is_mass}


def _why_stuck(workload: Workload) -> str:
    return "its group cannot move as one" if workload.spec.movable else "it is not movable"
