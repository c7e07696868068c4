"""Which steps stop a replica that is meant to go on, and whether its budgets allow that."""

from collections.abc import Iterable

from placerd.model.wording import counted
from placerd.model.words import Cause
from placerd.placement.plan.verify import Step
from placerd.state.budgets import Allowance
from placerd.state.inventory import Inventory
from placerd.state.workloads import End, Replica, Workload

_EMPTYING = Cause.DRAIN, Cause.NODE_LOSS
_EVICTING = Cause.ROLLOUT, Cause.PREEMPTED  # any other removes what is not meant to go on


class OverBudget(str):
    """A refusal that waiting can end, and that no other node would."""

    allowance: Allowance

    def __new__(cls, workload: Workload, allowance: Allowance) -> "OverBudget":
        name, most, _ = allowance
        budget = f"the max_unavailable of {workload.name}" if name is None else f"the budget {name}"
        allows = f"only {counted(most, 'unavailable replica')}" if most else "no disruption"
        refusal = super().__new__(cls, f"{budget} allows {allows}")
        refusal.allowance = allowance
        return refusal


def is_free(replica: Replica, cause: Cause) -> bool:
    """Whether a cause may stop it whatever its budgets say."""
    if cause is Cause.RETRY:  # it has just failed
        return True
    node = replica.node.description
    is_forced = node.drain is not None and node.drain.force
    is_fleeing = node.flapping and replica.workload.spec.on_node_loss == "replace"
    return replica.is_idle or (cause in _EMPTYING and (is_forced or is_fleeing))


def _disrupts(step: Step, cause: Cause) -> bool:
    _, _, former, replica = step
    if former is None or is_free(former, cause):
        return False
    if replica is None:
        return cause in _EVICTING
    if End.NEW in (former.end, replica.end):  # its old end serves
        return False
    return (
        step.is_stop
        or replica.gpus != former.gpus
        or replica.node is not former.node
        or replica.revision != former.revision
    )


def over_budget(inventory: Inventory, steps: Iterable[Step], cause: Cause) -> OverBudget | None:
    """Judged once the steps have been taken."""
    for workload in dict.fromkeys(step.workload for step in steps if _disrupts(step, cause)):
        for allowance in inventory.budgets.of(workload):
            # A budget of 0 is never left at 0 by a stop, unless the stop also lowers the count.
            if allowance.unavailable > allowance.most or not allowance.most:
                return OverBudget(workload, allowance)
    return None
