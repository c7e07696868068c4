"""Keeps a workload's `data` from a caller that may not see it."""

from placerd.model.values import Json
from placerd.service.http.tokens import Grant


def withhold(shown: Json, grant: Grant) -> bool:
    """Change a decision or a listed workload in place. Whether it had anything to hide."""
    if grant.sees_data_of(shown.get("owner")):
        return False
    holders = [shown, *shown.get("revisions", {}).values()]
    if all(holder.get("data") is None for holder in holders):
        return False
    for holder in holders:
        holder.pop("data", None)
    shown["withheld"] = ["data"]
    return True


def withhold_in_answer(answer: Json, grant: Grant) -> bool:
    """Likewise for the answer to any question."""
    return sum(withhold(workload, grant) for workload in answer.get("workloads", ())) > 0
