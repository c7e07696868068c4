"""The queue, and who uses what."""

from placerd.cli.operate.views import words
from placerd.cli.screen import Json, Screen
from placerd.model.wording import counted


def queue(screen: Screen, answer: Json) -> None:
    rows = [
        [
            *(str(place), each["workload"], str(each["priority"]), _tenant(each)),
            *(words.moment(each["since"]), _total(each["total"]), _waits_for(each)),
        ]
        for place, each in enumerate(answer["waiting"], 1)
    ]
    screen.table([">#", "WORKLOAD", ">PRIORITY", "TENANT", "SINCE", "NEEDS", "WAITS FOR"], rows)
    if more := answer["total_waiting"] - len(rows):
        screen.say(f"and {more:,} more; see --first")
    elif not rows:
        screen.say("Nothing is waiting.")


def _tenant(waiter: Json) -> str:
    return str(waiter["tenant"] or "-") + " (within guarantee)" * int(waiter["within_guarantee"])


def _total(total: Json) -> str:
    needs = {name: amount for name, amount in total.items() if name != "replicas"}
    count = counted(int(total.get("replicas", 0)), "replica")
    return f"{words.needs(needs)} in {count}" if needs else count


def _waits_for(waiter: Json) -> str:
    if "quota" in waiter:
        return f"the quota {waiter['quota']}"
    if not waiter.get("reserved"):
        return "room, and can reserve none" if "reserved" in waiter else "room"
    held = f"room reserved on {words.some(waiter['reserved'])}"
    if "starts" not in waiter:
        return f"{held}; no start is known"
    if waiter["starts"] > waiter["until"]:
        return f"{held}; free by {words.moment(waiter['starts'])}, after its wait ends"
    return f"{held}; can start by {words.moment(waiter['starts'])}"


def quotas(screen: Screen, answer: Json) -> None:
    rows = []
    for quota in answer["quotas"]:
        own = [
            quota["name"],
            f"{quota['share']:.0%}",
            f"{quota['weight']:g}",
            f"{quota['waiting']:,}",
        ]
        for name in sorted(quota["used"], key=lambda name: (name == "replicas", name)):
            amounts = [_amount(name, quota[of]) for of in ("used", "guarantee", "limit")]
            rows.append([*own, name, *amounts, words.state(_standing(quota, name))])
            own = [""] * len(own)
    headings = ["RESOURCE", ">USED", ">GUARANTEE", ">LIMIT", "STATE"]
    screen.table(["QUOTA", ">SHARE", ">WEIGHT", ">WAITING", *headings], rows)
    if not rows:
        screen.say("No quotas. To sum workloads by a label, add --by KEY.")


def _amount(resource: str, amounts: Json) -> str:
    return words.amount(resource, amounts[resource]) if resource in amounts else "-"


def _standing(quota: Json, resource: str) -> str:
    used, limit = quota["used"][resource], quota["limit"].get(resource)
    holds = {
        "exceeded": limit is not None and used > limit,
        "at limit": 0 < used == limit,
        "borrowing": used > quota["guarantee"].get(resource, used),
    }
    return ", ".join(word for word in holds if holds[word])


def groups(screen: Screen, answer: Json, label: str) -> None:
    found = answer["groups"]
    resources = sorted({name for each in found for name in each["used"]})
    rows = [
        [
            "(no such label)" if each["value"] is None else each["value"],
            f"{each['replicas']:,}",
            *(_amount(name, each["used"]) for name in resources),
        ]
        for each in found
    ]
    headings = [label.upper(), ">REPLICAS", *(f">{name.upper()}" for name in resources)]
    screen.table(headings, rows)
    if not rows:
        screen.warn("No workloads found.")
