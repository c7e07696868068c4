"""Decisions and acks, whole or on one line."""

from placerd.cli.operate.views import cards, words
from placerd.cli.screen import Json, Screen, tinted
from placerd.model.wording import counted

_BAR = 24
_MOST_REPLICAS = 12
_MOST_STEPS = 5


def decision(screen: Screen, made: Json) -> None:
    summary(screen, made)
    _victims(screen, made)
    if "rejected" in made:
        _funnel(screen, made)
    _considered(screen, made)
    _advice(screen, made)


def brief(screen: Screen, made: Json) -> None:
    """The funnel only for what was not placed."""
    if made["outcome"] in ("rejected", "waiting"):
        decision(screen, made)
    else:
        summary(screen, made)
        _victims(screen, made)
        _advice(screen, made)
    if made.get("rollout") and made["outcome"] == "placed" and made["type"] != "preview":
        point_to_rollout(screen, made["workload"])


def point_to_rollout(screen: Screen, workload: str) -> None:
    screen.say(f"To follow it: placerd rollout status {words.arguments([workload])}")


def summary(screen: Screen, made: Json) -> None:
    is_preview = made["type"] == "preview"
    rows = [[words.state(made["outcome"]), made["workload"] + " (dry run)" * is_preview]]
    rows.append(["why", made.get("why") or made["error"]])
    if made.get("owner"):
        rows.append(["owner", made["owner"]])
    if made.get("needs"):
        rows.append(["needs", words.needs(made["needs"])])
    if placements := made.get("placements"):
        label = "nodes" if made["outcome"] == "placed" else "still on"
        nodes = words.nodes_of(made, _MOST_REPLICAS)
        rows.append([label, f"{nodes} ({counted(len(placements), 'replica')})"])
    rows += _roles(made) + cards.held_rows(made)
    if "quota" in made:
        rows.append(["quota", made["quota"]])
    if "run_s" in made and made["outcome"] == "placed":
        rows.append(["runs", f"at most {words.amount('seconds', made['run_s'])} s"])
    if "count" in made:
        rows.append(["holds", counted(made["count"], "replica")])
    rows += [[name, text] for name, text in _changes(made).items()]
    if made.get("rollout") or made.get("revision", 1) > 1:
        rows.append(["revision", _revision(made)])
    if made.get("message"):
        rows.append(["reported", made["message"]])
    if made.get("missing") and made["outcome"] == "placed":
        rows.append(["missing", counted(made["missing"], "replica")])
    if "until" in made:
        rows.append(["until", words.moment(made["until"])])
    if not is_preview and not made["time"].startswith("1970"):  # a file need not tell the time
        cause = f"cause {made['cause']}, seq {made['seq']}"
        rows.append(["decided", f"{words.moment(made['time'])}, {cause}"])
    if not is_preview and (author := words.author(made)):
        rows.append(["asked", author])
    if made.get("caused_by"):
        rows.append(["follows", f"request {made['caused_by']}"])
    screen.table([], rows)


def _roles(made: Json) -> list[list[str]]:
    by_role: dict[str, list[Json]] = {}
    for each in made.get("placements") or made.get("added", ()):
        if "role" in each:
            by_role.setdefault(each["role"], []).append(each)
    rows = []
    for role, held in by_role.items():
        size = f" of {words.needs(held[0]['needs'])}" if held[0].get("needs") else ""
        nodes = words.some((each["node"] for each in held), _MOST_REPLICAS)
        rows.append(["role", f"{role}: {counted(len(held), 'replica')}{size} on {nodes}"])
    return rows


def _victims(screen: Screen, made: Json) -> None:
    if victims := made.get("victims"):
        heading = "WOULD EVICT" if made["type"] == "preview" else "EVICTED"
        rows = [[each["workload"], str(each["replica"]), each["node"]] for each in victims]
        screen.say()
        screen.table([heading, ">REPLICA", "FROM"], rows)
    if more := made.get("more_victims"):
        screen.say(f"and {more:,} more")


def _revision(made: Json) -> str:
    rollout = made.get("rollout")
    told = f", {rollout['state']}, {words.progress(rollout)}" if rollout else ""
    return f"{made['revision']}{told}"


def _changes(made: Json) -> dict[str, str]:
    moves = [f"{each['from']} -> {each['to']}" for each in made.get("moves", ())]
    removed = [each["node"] for each in made.get("removed", ())]
    failed, stopped = (
        [f"replica {each['replica']} on {each['node']}" for each in marked(made)]
        for marked in (words.failed, words.stopped)
    )
    added = [each["node"] for each in made.get("added", ())]
    found = {"added": added, "moved": moves, "left": removed, "failed": failed, "stopped": stopped}
    return {name: words.some(of) for name, of in found.items() if of}


def _funnel(screen: Screen, made: Json) -> None:
    total = left = made["eligible"] + sum(made["rejected"].values())

    def row(label: str, refused: str, count: int) -> list[str]:
        return [
            label,
            refused,
            f"{count:,}",
            tinted("#" * -(-_BAR * count // (total or 1)), "cyan"),
        ]

    rows = [row("all nodes", "", total)]
    for check, count in made["rejected"].items():
        left -= count
        rows.append(row(check, f"-{count:,}", left))
    best = next((each["node"] for each in made.get("considered", ()) if each["eligible"]), None)
    if best and made["outcome"] == "placed":
        rows.append([words.state("chosen"), "", "1", best])
    screen.say()
    screen.table(["CHECK", ">REFUSED", ">LEFT", ""], rows)


def _considered(screen: Screen, made: Json) -> None:
    considered = made.get("considered", ())
    best = [[each["node"], _room(each)] for each in considered if each["eligible"]]
    misses = [[each["node"], each["reason"]] for each in considered if not each["eligible"]]
    for headings, rows in ((["BEST", "ROOM"], best), (["NEAREST MISS", "WHY NOT"], misses)):
        if rows:
            screen.say()
            screen.table(headings, rows)


def _room(node: Json) -> str:
    free = words.needs({each["name"]: each["free"] for each in node["dimensions"]})
    permille = node["headroom_permille"]
    return f"had {free} free" + ("" if permille is None else f", keeps {permille / 10:g}% headroom")


def _advice(screen: Screen, made: Json) -> None:
    rows = [[words.state("hint"), hint["message"]] for hint in made.get("hints", ())]
    rows += [[words.state("warning"), warning] for warning in made.get("warnings", ())]
    if rows:
        screen.say()
        screen.table([], rows)


def verdict(screen: Screen, answer: Json) -> None:
    judged = {
        "placed": "as it is placed",
        "waiting": "as its waiting request asks",
        "given": "as its rejected request asks",
    }[answer["judged"]]
    rows = [["workload", f"{answer['workload']}, {judged}, in the cell as it is now"]]
    rows.append([words.state("eligible" if answer["eligible"] else "refused"), answer["why"]])
    screen.table([], rows + [["fails", each["reason"]] for each in answer["failed"]])


def ack(screen: Screen, answer: Json, subject: str) -> None:
    text = subject + " (dry run)" * answer.get("dry_run", False)
    text += f": {answer['error']}" if "error" in answer else ""
    text += ": this id was answered before, so nothing changed" * answer.get("duplicate", False)
    rows = [[words.state(answer["outcome"]), text]]
    if (nodes := answer.get("nodes")) and subject.split()[1:] != nodes:
        total = counted(len(nodes) + answer.get("more_nodes", 0), "node")
        rows.append(["nodes", f"{words.some(nodes, _MOST_REPLICAS)} ({total})"])
    rows += [[words.state("warning"), warning] for warning in answer.get("warnings", ())]
    screen.table([], rows)
    effects(screen, answer)


def effects(screen: Screen, answer: Json) -> None:
    rows = [[m["workload"], str(m["replica"]), m["from"], m["to"]] for m in answer.get("moves", ())]
    for end in ("removed", "stopped"):
        for each in answer.get(end, ()):
            rows.append([each["workload"], str(each["replica"]), each["node"], f"({end})"])
    screen.table(["WORKLOAD", ">REPLICA", "FROM", "TO"], rows)
    if more := sum(answer.get(f"more_{name}", 0) for name in ("moves", "removed", "stopped")):
        screen.say(f"and {more:,} more")
    if "held" in answer:
        screen.table([], [[words.state("held"), answer["held"]]])


def steps_of(output: Json) -> list[str]:
    """The moves, removals and evictions of a decision, an ack or a past change."""

    def replica(each: Json) -> str:
        return (
            f"{each['workload']}/{each['replica']}" if "workload" in each else str(each["replica"])
        )

    lists = {
        "moves": [f"{replica(m)} from {m['from']} to {m['to']}" for m in output.get("moves", ())],
        "removed": [f"{replica(r)} from {r['node']}" for r in output.get("removed", ())],
        "victims": [f"{replica(v)} from {v['node']}" for v in output.get("victims", ())],
    }
    found = []
    for (name, items), verb in zip(lists.items(), ("moves", "removes", "evicts"), strict=True):
        if total := len(items) + output.get(f"more_{name}", 0):
            more = f" +{total - _MOST_STEPS:,}" * (total > _MOST_STEPS)
            found.append(f"{verb} replica {', '.join(items[:_MOST_STEPS])}{more}")
    return found


def gist(output: Json) -> str:
    """What a decision or ack came to, in a phrase."""
    if output["outcome"] != "placed":
        return str(output.get("error") or output.get("why", ""))
    changes = [f"{name} {text}" for name, text in _changes(output).items()]
    if output.get("rollout") or output["cause"] == "rollout":
        changes.append(f"revision {_revision(output)}")
    if output.get("message"):
        changes.append(f"reported: {output['message']}")
    if "count" in output:
        changes.append(f"holds {output['count']:,}")
    changes = changes or [f"on {words.nodes_of(output)}"]
    if output["cause"] in ("preempted", "completed"):
        changes.append(output["why"])
    if victims := output.get("victims"):
        count = counted(len(victims) + output.get("more_victims", 0), "replica")
        changes.append(f"evicted {count} of {words.some(each['workload'] for each in victims)}")
    return "; ".join(changes)


def news(screen: Screen, output: Json) -> None:
    if output["type"] == "risk":
        word = output["level"] if output["state"] == "firing" else "resolved"
        text = output["message"] if output["state"] == "firing" else output["key"]
    else:
        cause = "" if output["cause"] == "request" else f" ({output['cause']})"
        word, text = output["outcome"], f"{output['workload']}: {gist(output)}{cause}"
        text += f" [{author}]" if (author := words.author(output)) else ""
    screen.table([], [[output["time"][11:19], words.state(word, 9), text]])


def drain_plan(screen: Screen, plan: Json) -> None:
    moves = counted(len(plan["moves"]) + plan.get("more_moves", 0), "move")
    stops = len(plan.get("stopped", ())) + plan.get("more_stopped", 0)
    steps = [f"start {moves}"] * bool(plan["moves"] or not stops)
    now = " and ".join(steps + [f"stop {counted(stops, 'replica')} in place"] * bool(stops))
    them = "it" if len(plan["nodes"]) == 1 else "them"
    screen.say(
        f"Plan for {words.some(plan['nodes'], _MOST_REPLICAS)}: cordon {them}, and {now} now."
    )
    drained = set(plan["nodes"])
    if evicted := sum(each["node"] not in drained for each in plan.get("removed", ())):
        screen.say(f"To make room, it evicts {counted(evicted, 'replica')} from other nodes.")
    effects(screen, plan)
    rows = [[f"{each['workload']}/{each['replica']}", each["unplaced"]] for each in plan["stuck"]]
    if plan["later"]:
        screen.say(f"{plan['later']:,} more can follow as handovers finish and budgets allow.")
    if rows:
        screen.say()
        screen.table(["CANNOT MOVE", "WHY, COUNTING WHAT IS DRAINED AS OFFLINE"], rows)


def applied(screen: Screen, result: Json) -> None:
    answer, text = result["answer"], f"{result['type']} {result['subject']}".strip()
    if detail := "sent before with this id" if answer.get("duplicate") else gist(answer):
        text += f": {detail}"
    if result["outcome"] in ("rejected", "invalid"):
        text += f" ({result['file']}:{result['line']})"
    screen.table([], [[words.state(result["outcome"], 8), text]])
