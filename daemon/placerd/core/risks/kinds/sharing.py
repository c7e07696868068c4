"""The risks of a quota, and of a request that waits."""

from placerd.core.risks.rule import Finding, RiskRule, Scene
from placerd.core.state import Wait
from placerd.model.quantities import readable
from placerd.model.wording import listed
from placerd.model.words import Level
from placerd.placement.plan.ceilings import refusing
from placerd.state.quotas import Account
from placerd.state.workloads import Workload

_STARVED_AFTER_MS = 3_600_000
_LOOK_AGAIN_MS = 60_000


def _exceeded(scene: Scene, account: Account) -> Finding | None:
    if not (account.quota and (names := account.over_limit())):
        return None
    limit = account.quota.limit
    over = [f"{readable(n, account.used[n])} of {readable(n, limit[n])} {n}" for n in names]
    message = (
        f"The quota {account.name} is over its limit, with {listed(over)}, so its workloads get no "
        "more. Nothing is evicted for that: scale them down, or raise the limit."
    )
    return Finding(message, {"quota": account.name, "resources": names})


def _starved(scene: Scene, wait: Wait) -> Finding | None:
    state = scene.state
    if state.now_ms < wait.since_ms + _STARVED_AFTER_MS:
        return None
    ask = Workload.asked_by(wait.request)
    if not (wait.request.reserve or state.quotas.tenant(ask).is_within(state.added_by(ask))):
        return None
    if excess := refusing(state, ask):
        hindrance = f"It holds no room, as {excess.why}."
    elif wait.reserved:
        hindrance = f"It holds room on {listed(sorted(wait.reserved))}, where work has yet to end."
    else:
        hindrance = "It holds no room, and none can be taken back for it."
    owed = "has reserve" if wait.request.reserve else "is within its guarantee"
    message = (
        f"The request for {ask.name} {owed}, and has waited over an hour. {hindrance} "
        "A dry run of it shows what would place it."
    )
    return Finding(message, {"workload": ask.name})


def _starved_at_ms(scene: Scene, wait: Wait) -> list[int]:
    """Whether it is within its guarantee changes with its tenant's use."""
    state = scene.state
    due_ms = wait.since_ms + _STARVED_AFTER_MS
    if due_ms > state.now_ms:
        return [due_ms]
    is_guaranteed = state.quotas.tenant(Workload.asked_by(wait.request)).guarantee
    return [due_ms + _LOOK_AGAIN_MS * ((state.now_ms - due_ms) // _LOOK_AGAIN_MS + 1)] * bool(
        is_guaranteed
    )


OF_QUOTA: tuple[RiskRule[Account], ...] = (RiskRule("quota_exceeded", (Level.WARN,), _exceeded),)
OF_WAIT: tuple[RiskRule[Wait], ...] = (
    RiskRule("request_starved", (Level.WARN,), _starved, due_ms=_starved_at_ms),
)
