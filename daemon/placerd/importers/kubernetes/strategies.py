"""A controller's update strategy as the fields of a request."""

from pydantic.alias_generators import to_camel

from placerd.importers.kubernetes.fields import Note, Portion
from placerd.importers.kubernetes.objects import Controller, Strategy
from placerd.model import limits
from placerd.model.values import Json

_QUARTER, _ONE, _NONE = Portion(25, is_share=True), Portion(1), Portion(0)
_REFUSES = "max_unavailable is 0, which refuses an update that restarts one"


def pace_of(controller: Controller, count: int, note: Note) -> Json:
    """`count` is how many pods it has. Nothing is given for a kind that has no strategy."""
    spec, count = controller.spec, max(count, 1)
    if controller.kind in ("ReplicaSet", "ReplicationController"):
        return {}
    unread = "update_strategy" if controller.kind == "Deployment" else "strategy"
    if unread in spec.model_fields_set:
        note(f"the field {to_camel(unread)!r}, which a {controller.kind} does not have")
    if spec.min_ready_seconds:
        note("minReadySeconds; have the agent wait that long before it reports started")
    if controller.kind == "Deployment":
        return _of_deployment(controller, count, note)
    strategy = spec.update_strategy
    if strategy.type == "OnDelete":
        return _held("OnDelete, under which pods are replaced by hand", note)
    if controller.kind == "DaemonSet":
        return _of_daemons(strategy, count, note)
    return _of_stateful_set(strategy, count, note)


def rounded_up(portion: Portion, count: int, note: Note) -> int | str:
    """A share stays one. The count that Kubernetes makes of it would be too many of fewer pods."""
    ours, theirs = max(1, portion.floor(count)), portion.ceil(count)
    if ours < theirs:
        note(f"that {portion.written} of {count} rounds up to {theirs}; here it allows {ours}")
    return portion.written


def _held(what: str, note: Note) -> Json:
    note(f"{what}; {_REFUSES}, and holds a drain that has to stop one")
    return {"max_unavailable": 0}


def _of_deployment(deployment: Controller, count: int, note: Note) -> Json:
    spec, rolling = deployment.spec, deployment.spec.strategy.rolling_update
    is_recreated = spec.strategy.type == "Recreate"
    surge = 0 if is_recreated else (rolling.max_surge or _QUARTER).ceil(count)
    # One that may surge can run twice, and a drain that hands over costs no budget.
    handover = {"handover": True} if surge else {}
    if spec.paused:
        return _held("that it is paused", note) | handover
    if is_recreated:
        if count > 1:
            note("that Recreate stops all pods before it starts any; each restarts by itself")
        return {}
    unavailable = rolling.max_unavailable or _QUARTER
    rollout = {"max_surge": min(surge, limits.REPLICAS)} if surge else {}
    if spec.progress_deadline_seconds:
        rollout["deadline_s"] = min(spec.progress_deadline_seconds, limits.SECONDS)
    # Where a share rounds down to none, Kubernetes allows one only if it cannot surge.
    most = unavailable.written if unavailable.floor(count) else int(not surge)
    return {"max_unavailable": most, "rollout": rollout, **handover}


def _of_stateful_set(strategy: Strategy, count: int, note: Note) -> Json:
    rolling, rollout = strategy.rolling_update, {}
    if rolling.partition >= count:
        return _held("a partition that no pod is in", note)
    if rolling.partition:
        rollout["canary"] = count - rolling.partition
        note("which pods its partition updates; as many go first as a canary, from number 0 up")
    return {"max_unavailable": (rolling.max_unavailable or _ONE).written, "rollout": rollout}


def _of_daemons(strategy: Strategy, count: int, note: Note) -> Json:
    rolling = strategy.rolling_update
    unavailable = rolling.max_unavailable or _ONE
    if (rolling.max_surge or _NONE).amount:
        refusal = "" if unavailable.amount else f"; {_REFUSES}"
        note(f"maxSurge, as a daemon restarts where it is{refusal}")
    return {"max_unavailable": rounded_up(unavailable, count, note), "rollout": {}}
