"""Simulations."""

from collections import Counter

from placerd.cli.screen import Json, Screen, tinted
from placerd.model.wording import counted

_MOST_ROWS = 10


def simulation(screen: Screen, answer: Json, is_open_ended: bool) -> None:
    tried = answer["placed"]
    fitted = len(tried) - answer["unplaced"]
    if not is_open_ended:
        screen.say(f"{fitted:,} of {len(tried):,} would fit.")
    else:
        screen.say(f"{'' if answer['unplaced'] else 'At least '}{fitted:,} more would fit.")
    if stuck := next((each["unplaced"] for each in tried if "unplaced" in each), None):
        screen.say(f"For the next, {stuck}.")
    nodes = Counter(p["node"] for each in tried for p in each.get("placements", ()))
    _gains(screen, "ZONE", Counter(answer["zones"]))
    _gains(screen, "NODE", nodes)


def loss(screen: Screen, answer: Json) -> None:
    displaced, stranded = answer["placed"], answer["unplaced"]
    screen.say(
        f"Losing {counted(answer['lost_nodes'], 'node')} displaces "
        f"{counted(len(displaced), 'replica')}: {len(displaced) - stranded:,} could move, "
        f"{stranded:,} would be stranded."
    )
    if kept := sum("needs_drain" in each for each in displaced):
        screen.say(f"{kept:,} would move only in a drain, as their on_node_loss is keep.")
    if bound := sum(answer.get("lost_with_nodes", {}).values()):
        screen.say(f'{counted(bound, "replica")} of "all" workloads would be lost with the nodes.')
    if answer["mass_outage"]:
        screen.say("That is a mass outage, so nothing would move until you drain the nodes.")
    rows = [
        [f"{each['workload']}/{each['replica']}", each["from"], each["unplaced"]]
        for each in displaced
        if "unplaced" in each
    ]
    _first_rows(screen, ["STRANDED", "ON", "WHY"], rows)
    rows = [
        [f"{each['workload']}/{each['replica']}", each["from"], each["node"]]
        for each in displaced
        if "node" in each
    ]
    _first_rows(screen, ["COULD MOVE", "FROM", "TO"], rows)
    _gains(screen, "ZONE", Counter(answer["zones"]))


def _gains(screen: Screen, heading: str, gains: Counter[str]) -> None:
    _first_rows(screen, [heading, ">GAINS"], [[n, f"{c:,}"] for n, c in gains.most_common()])


def _first_rows(screen: Screen, headings: list[str], rows: list[list[str]]) -> None:
    if rows:
        screen.say()
        screen.table(headings, rows[:_MOST_ROWS])
    if len(rows) > _MOST_ROWS:
        screen.say(f"and {len(rows) - _MOST_ROWS:,} more; --json lists them all")


def conflicts(screen: Screen, report: Json) -> None:
    for each in report["conflicts"]:
        places = [[f"  {name}", report["places"][name]] for name in each["rules"]]
        screen.say(tinted(f"{each['code']}: {each['message']}", "red"))
        screen.table([], places)
    rules, found = counted(len(report["places"]), "rule"), len(report["conflicts"])
    screen.say(f"{rules}, {counted(found, 'conflict') if found else 'no conflicts'}.")
