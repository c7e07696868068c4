"""Searching the risks, and folding those that an outage causes under that outage's own."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from placerd.core.queries.listings import page
from placerd.core.risks.board import risk_json
from placerd.core.state import Risk, State
from placerd.model.events.questions import QueryRisks
from placerd.model.outputs.answers import FoldedRisk, ListingAnswer, RisksAnswer
from placerd.model.outputs.parts import RiskState
from placerd.model.words import Level

_GRAVITY = {level: place for place, level in enumerate(Level)}
_SUBJECTS = ("workload", "node", "zone")  # narrowest first
_FOLLOW_THEIR_NODES = ("replicas_missing", "handover_stuck")


def answer(
    state: State, firing: list[Risk], question: QueryRisks, head: ListingAnswer
) -> RisksAnswer:
    found = _containing(firing, question.contains) if question.contains else firing
    listed: list[FoldedRisk | RiskState] = []
    if question.folded or question.caused_by:
        effects = _by_cause(state, found)
        found = effects.get(question.caused_by, [])
        for risk in page(found, question, lambda r: _breadth_first(r, effects.get(r.key, ()))):
            levels = Counter(effect.level for effect in effects.get(risk.key, ()))
            tally = {level.value: count for level, count in levels.items()}
            folded: FoldedRisk = {**risk_json(risk), "effects": tally}
            listed.append(folded)
    else:
        gravest = page(found, question, lambda risk: (_GRAVITY[risk.level], risk.key))
        listed += map(risk_json, sorted(gravest, key=lambda risk: risk.key))
    reply: RisksAnswer = {**head, "risks": listed}
    if question.limit is not None:
        reply["total"] = len(found)
    return reply


def _containing(risks: list[Risk], text: str) -> list[Risk]:
    words = text.casefold().split()
    texts = (f"{risk.key} {risk.level} {risk.message}".casefold() for risk in risks)
    return [r for r, said in zip(risks, texts, strict=True) if all(w in said for w in words)]


def _breadth_first(risk: Risk, effects: Iterable[Risk]) -> tuple[int, int, str]:
    breadth = next((n for n, name in enumerate(_SUBJECTS) if name in risk.details), len(_SUBJECTS))
    return -breadth, min(_GRAVITY[each.level] for each in (risk, *effects)), risk.key


def _by_cause(state: State, risks: list[Risk]) -> Mapping[str | None, list[Risk]]:
    """By the key of the risk among them that causes each. No cause has a cause itself."""
    keys = {risk.key for risk in risks}
    effects = defaultdict[str | None, list[Risk]](list)
    for risk in risks:
        causes = (key for key in _outages_behind(state, risk) if key in keys)
        cause = next(causes, None)
        effects[None if cause == risk.key else cause].append(risk)
    return effects


def _outages_behind(state: State, risk: Risk) -> Iterable[str]:
    """The keys of the risks that would explain it if they fired, the best first."""
    names = [risk.subject] if risk.kind == "node_offline" else []
    if risk.kind in _FOLLOW_THEIR_NODES and isinstance(named := risk.details.get("nodes"), list):
        names = named
    for node in map(state.fleet.by_name.get, names):
        if node and not node.steady:
            if node.zone is not None:
                yield f"zone_offline/{node.zone}"
            yield f"mass_outage/{state.name}"
            yield f"node_offline/{node.name}"
