"""Past changes, each with its date."""

from placerd.cli.operate.views import decisions, words
from placerd.cli.screen import Json, Screen


def kept(screen: Screen, answer: Json) -> None:
    rows = [
        [
            *(words.moment(each["time"]), str(each["seq"]), each["cause"], str(each["revision"])),
            _what(each),
        ]
        for each in answer["changes"]
    ]
    screen.table(["WHEN", ">SEQ", "CAUSE", ">REVISION", "WHAT"], rows)
    if not answer["complete"]:
        held = "Older changes are not kept" if rows else "The cell has not kept its changes"
        screen.say(f"{held}; to search the decisions for them, add --since 7d.")


def found(screen: Screen, decision: Json) -> None:
    text = f"{decision['workload']} ({decision['cause']}): {_what(decision)}"
    screen.table([], [[words.moment(decision["time"]), text]])


def _what(change: Json) -> str:
    text = "; ".join([*decisions.steps_of(change), change["why"]])
    follows = f"after {change['caused_by']}" if change.get("caused_by") else ""
    author = words.author(change) or follows
    return f"{text} [{author}]" if author else text
