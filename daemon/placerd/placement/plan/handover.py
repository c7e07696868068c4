"""The old end of a moving replica, which stays booked until the new one has started."""

from dataclasses import replace

from placerd.placement.choose.caches import CachedInventory
from placerd.state.workloads import End, Replica, Workload


def as_old_end(former: Replica) -> Replica:
    template = former.workload.spec.template.sized(former.template.needs, former.template.exact)
    return replace(former, template=template, end=End.OLD)


def hold_old_end(inventory: CachedInventory, workload: Workload, former: Replica) -> None:
    """Keep the room of a replica that is moving, if it is handed over and can still run there."""
    if workload.spec.handover and former.node.online and former.number not in workload.old_ends:
        inventory.book(as_old_end(former))


def drop_idle_ends(inventory: CachedInventory, workload: Workload) -> None:
    """Free the old ends of replicas that are gone, or are back where they were."""
    for number, old_end in list(workload.old_ends.items()):
        replica = workload.replicas.get(number)
        if replica is None or replica.node is old_end.node:
            inventory.unbook(old_end)


def remove(inventory: CachedInventory, replica: Replica) -> None:
    """Free a replica for good, at both ends if it is moving."""
    inventory.unbook(replica)
    if old_end := replica.workload.old_ends.get(replica.number):
        inventory.unbook(old_end)


def send_back(inventory: CachedInventory, replica: Replica) -> None:
    """Call off a handover."""
    old_end = replica.workload.old_ends[replica.number]
    inventory.unbook(replica)
    inventory.unbook(old_end)
    inventory.book(replace(old_end, end=End.ONLY, generation=0))
