"""Keeps a workload's `data` from a caller that may not see it."""

from placerd.model.outputs.withheld import without_data
from placerd.model.values import Json
from placerd.service.http.tokens import Grant


def withhold(shown: Json, grant: Grant) -> bool:
    """Change a decision or a listed workload in place. Whether it had anything to hide."""
    if grant.sees_data_of(shown.get("owner")) or (rest := without_data(shown)) is shown:
        return False
    shown.pop("data", None)
    shown |= rest
    return True


def withhold_in_answer(answer: Json, grant: Grant) -> bool:
    """Likewise for the answer to any question."""
    for mark in answer.get("marks", ()):
        if mark.get("covers_data") and not grant.sees_data_of(mark.get("owner")):
            del mark["digest"]  # against which a weak secret could be guessed
    return sum(withhold(workload, grant) for workload in answer.get("workloads", ())) > 0
