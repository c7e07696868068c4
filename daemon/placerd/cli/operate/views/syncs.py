"""What a sync would do, and what it did."""

import json
from collections.abc import Mapping

from placerd.cli.operate.views import decisions, words
from placerd.cli.screen import Json, Screen
from placerd.model.wording import counted

_LONGEST_VALUE = 200
_TALLIED = {"drift": "drifted", "refuse": "refused"}


def planned(screen: Screen, step: Json) -> None:
    screen.table([], [[words.state(step["action"], 8), _subject(step, step.get("why"))]])
    rows = [["", each["field"], _difference(each)] for each in step["fields"]]
    screen.table([], rows + [["", "=>", text] for text in _effects(step)])


def done(screen: Screen, step: Json) -> None:
    answer = step["answer"]
    detail = decisions.gist(answer) if answer and step["outcome"] != "marked" else ""
    has_failed = step["outcome"] in ("rejected", "invalid", "refused")
    text = _subject(step if has_failed else step | {"at": ""}, detail or step.get("why"))
    screen.table([], [[words.state(step["outcome"], 8), text]])


def tally(actions: Mapping[str, int], unchanged: int) -> str:
    parts = [f"{count:,} {_TALLIED.get(name, f'to {name}')}" for name, count in actions.items()]
    if not parts:
        return f"No differences in {counted(unchanged, 'object')}."
    return ", ".join([*parts, f"{unchanged:,} unchanged."])


def _subject(step: Json, detail: str | None) -> str:
    text = f"{step['object']}: {detail}" if detail else step["object"]
    return f"{text} ({step['at']})" if step.get("at") else str(text)


def _difference(field: Json) -> str:
    if "hidden" in field:
        return f"{field['hidden']} (hidden; see --show-data)"
    ends = [_value(field[end]) if end in field else "(none)" for end in ("from", "to")]
    return " -> ".join(ends)


def _value(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}… (see --json)"


def _effects(step: Json) -> list[str]:
    if not (answer := step.get("answer")):
        return []
    if answer["outcome"] in ("rejected", "invalid"):
        return [f"is rejected in the cell as it is now: {decisions.gist(answer)}"]
    found = [f"places it on {words.nodes_of(answer)}"] if _is_new(step, answer) else []
    found += decisions.steps_of(answer)
    if restarts := step.get("restarts"):
        pace = "in a rollout" if answer.get("rollout") else "at once"
        found.append(f"restarts {counted(restarts, 'replica')} {pace}")
    return [*found, *answer.get("warnings", ())]


def _is_new(step: Json, answer: Json) -> bool:
    return step["action"] == "create" and bool(answer.get("placements"))
