"""What came of trying to place a request."""

from collections.abc import Sequence
from dataclasses import dataclass

from placerd.model.outputs.parts import Hint
from placerd.model.words import Reason
from placerd.placement.choose.explanation import Explanation
from placerd.placement.plan.verify import Step


@dataclass(slots=True)
class Verdict:
    placed: bool
    remark: str  # empty where the explanation says it all
    explanation: Explanation | None = None
    warnings: Sequence[str] = ()
    steps: Sequence[Step] = ()  # of an update
    evicted: Sequence[Step] = ()
    quota: str | None = None  # that refused a replica
    is_change: bool = False  # whether an update changed the definition, or any replica
    reason: str = ""  # of a rejection, for metrics
    fitted: int = 0  # of a rejection, how many replicas had a node
    is_final: bool = False  # no change in the fleet's room would help
    hints: list[Hint] | None = None  # of a rejection, once they have been worked out

    @property
    def why(self) -> str:
        return self.explanation.why if self.explanation and not self.remark else self.remark


def refusal(reason: Reason, why: str) -> Verdict:
    return Verdict(False, why, reason=reason, is_final=True)
