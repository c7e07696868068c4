"""What one node must run."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from placerd.model.outputs.parts import Amounts, HeldCard, Revision, Tally

_OldEnd = Annotated[
    str, Field(description="At the new end of a handover, the node that it leaves.")
]
_MayBeArriving = TypedDict("_MayBeArriving", {"from": NotRequired[_OldEnd]})


class Assignment(_MayBeArriving):
    """One replica on the node."""

    workload: str
    replica: Tally
    generation: Tally
    """What to give in a report."""
    revision: Revision
    state: Literal["starting", "started", "unhealthy"]
    needs: Amounts
    data: Any
    """That of its own revision."""
    fence: bool
    """Whether an agent that is cut off must stop it."""
    role: NotRequired[str]
    gpus: NotRequired[list[HeldCard]]
    run_s: NotRequired[float]
    """Present for a job, whose replicas are reported `completed` when they are done."""
    to: NotRequired[str]
    """At the old end of a handover, the node that it goes to."""
    failed: NotRequired[Literal[True]]
    """Present if it failed and keeps its place, until the workload's next request starts it."""
    stopped: NotRequired[Literal[True]]
    """Present if a drain has stopped it in place. It must not run until this is gone."""
    awaits: NotRequired[list[str]]
    """Nodes on which this fenced replica may still run. It must not start while there are any."""


class Assignments(TypedDict):
    """All that one node must run."""

    type: Literal["assignments"]
    cell: str
    node: str
    as_of: Tally
    """The last `seq` that it reflects."""
    replace_after_s: float
    safe_for_s: float
    """For this long from when the call was sent, none of them starts elsewhere for the node's
    silence. 0 promises nothing, and takes back no earlier promise."""
    replicas: list[Assignment]
