"""Taking one step of a plan, in a rehearsal or in its turn."""

from collections.abc import Callable, Mapping, Sequence

from placerd.placement.choose.caches import CachedInventory
from placerd.placement.choose.chooser import Chooser
from placerd.placement.plan.movability import why_fixed
from placerd.placement.plan.mover import Mover, Wishes
from placerd.placement.plan.ties import bundle_of
from placerd.placement.rebalancing import losses
from placerd.state.columns import Mask
from placerd.state.fleet_plan import Footing, Hops
from placerd.state.workloads import Replica, Workload


class Guard:
    """Made before some replicas move. Afterwards it says what that has cost anybody."""

    def __init__(
        self, inventory: CachedInventory, movers: Sequence[Replica], floors: Mapping[str, Footing]
    ) -> None:
        self._inventory = inventory
        self._movers = movers
        moved = dict.fromkeys(replica.workload for replica in movers)
        self.floors = {
            each: losses.lowest(floors[each.name], losses.footing(inventory, each))
            for each in moved
        }
        self.company = {w: losses.company(inventory, w) for w in losses.minding(inventory, moved)}
        self.loss: str | None = None

    def is_met(self) -> bool:
        inventory = self._inventory
        exposed = [
            workload
            for workload, floor in self.floors.items()
            if losses.lowest(floor, losses.footing(inventory, workload)) != floor
        ]
        worse = [w for w, before in self.company.items() if losses.company(inventory, w) < before]
        for former in self._movers:
            preferred = inventory.scope(former.as_ask()).preferred
            now = former.workload.replicas[former.number]
            if preferred[now.node.row] < preferred[former.node.row]:
                worse.append(former.workload)
        self.loss = None
        if exposed:
            self.loss = f"{_first(exposed)} would be less spread"
        elif worse:
            self.loss = f"{_first(worse)} would have less of its preferred affinity"
        return self.loss is None


def _first(workloads: list[Workload]) -> str:
    return min(workload.name for workload in workloads)


def movers_of(inventory: CachedInventory, hops: Hops) -> list[Replica]:
    """Those of a step's replicas that are where it expects them."""
    workloads = ((hop, inventory.workloads.get(hop.workload)) for hop in hops)
    replicas = ((hop, each.replicas.get(hop.replica)) for hop, each in workloads if each)
    return [replica for hop, replica in replicas if replica and replica.node.name == hop.source]


def take(
    mover: Mover,
    hops: Hops,
    floors: Mapping[str, Footing],
    still_gains: Callable[[], bool] = lambda: True,
) -> str | None:
    """Make exactly these moves, or say why not."""
    inventory = mover.inventory
    if len(movers := movers_of(inventory, hops)) < len(hops):
        return "it has moved or gone since"
    if why := next(filter(None, (why_fixed(each, mover.warrant) for each in movers)), None):
        return why
    targets = {replica: hop.target for replica, hop in zip(movers, hops, strict=True)}

    def planned(_: Chooser, replica: Replica) -> Mask:
        return inventory.fleet.named([targets[replica]])

    guard = Guard(inventory, movers, floors)
    bonds = bundle_of(inventory, movers, targets.__contains__).bonds if len(movers) > 1 else ()
    if mover.move_all(
        movers, Wishes(bonds, planned, is_met=lambda: guard.is_met() and still_gains())
    ):
        return None
    if mover.held or guard.loss:
        return mover.held or guard.loss
    return "that node no longer takes it" if mover.stuck else mover.refusal
