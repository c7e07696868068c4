"""GPU cards, and who holds them."""

from placerd.cli.operate.views import words
from placerd.cli.screen import Json, Screen

_MOST_REPLICAS = 12


def cards(screen: Screen, answer: Json) -> None:
    rows = [_row(node, card) for node in answer["nodes"] for card in node.get("gpus", ())]
    screen.table(["NODE", "CARD", "MODEL", ">MEMORY", "STATE", ">USED", "HELD BY"], rows)
    listless = (node for node in answer["nodes"] if not node.get("gpus"))
    if counts := [node["node"] for node in listless if node["capacity"].get("gpu")]:
        screen.say(f"Only a count of GPUs is known for {words.some(counts)}.")
    elif not rows:
        screen.warn("No GPUs found.")


def _row(node: Json, card: Json) -> list[str]:
    state = words.node_state(node) if card["healthy"] else words.state("unhealthy")
    holders = [_with_share(f"{h['workload']}/{h['replica']}", h["share"]) for h in card["holders"]]
    memory = words.amount("memory", card["memory"]) if card["memory"] else "-"
    described = [node["node"], card["name"], card["model"] or "-", memory]
    return [*described, state, words.amount("gpu", card["used"]), ", ".join(holders) or "-"]


def held_rows(decision: Json) -> list[list[str]]:
    """A decision's rows for the cards of its first replicas."""
    listed = decision.get("placements") or (
        *decision.get("added", ()),
        *decision.get("changed", ()),
    )
    holders = [each for each in listed if each.get("gpus")]
    rows = []
    for each in holders[:_MOST_REPLICAS]:
        held = ", ".join(_with_share(card["name"], card["share"]) for card in each["gpus"])
        rows.append(["cards", f"replica {each['replica']} on {each['node']}: {held}"])
    if (more := len(holders) - _MOST_REPLICAS) > 0:
        rows.append(["cards", f"and those of {more:,} more; see placerd gpus"])
    return rows


def _with_share(name: str, share: float) -> str:
    """A little memory of a large card rounds down to no share."""
    return name if share == 1 else f"{name} ({share or '<0.001'})"
