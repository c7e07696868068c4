"""Nodes, workloads, domains, risks and dead letters."""

from collections import Counter

from placerd.cli.operate.views import words
from placerd.cli.screen import Json, Screen
from placerd.model.wording import counted

LEVELS = ("critical", "warn", "info")


def status(screen: Screen, summary: Json) -> None:
    rows = [["Cell", summary["cell"]]]
    if summary["role"]:
        rows.append(["Daemon", f"{summary['role']}, {'ready' if summary['ok'] else 'not ready'}"])
    rows += [[words.state("problem"), f"{k}: {v}"] for k, v in summary["problems"].items()]
    if summary.get("pause_moves"):
        rows.append(["Moves", "paused: drains and replacements wait until pause_moves is false"])
    if "nodes" in summary:
        tallied = [
            "nodes",
            "workloads",
            *["rollouts"] * bool(summary["rollouts"]["total"]),
            "risks",
        ]
        rows += [[name.title(), _tally(summary[name])] for name in tallied]
        for name, room in summary["resources"].items():
            used, whole = room["used"], room["allocatable"]
            percent = f" ({used / whole:.0%})" if whole else ""
            rows.append([name, f"{words.share(name, used, whole)} in use{percent}"])
    screen.table([], rows)


def _tally(counts: dict[str, int]) -> str:
    parts = [
        counted(count, "replica") if name == "replicas" else f"{count:,} {name}"
        for name, count in counts.items()
        if count and name != "total"
    ]
    return f"{counts['total']:,}" + (f": {', '.join(parts)}" if parts else "")


def _load(node: Json) -> str:
    return f"{node['load']:,}" + f" ({node['stopped']:,} stopped)" * bool(node["stopped"])


def nodes(screen: Screen, answer: Json, wide: bool) -> None:
    found = answer["nodes"]
    resources = ["cpu", "memory", *["gpu"] * any(node["capacity"].get("gpu") for node in found)]
    if wide:
        resources += sorted({name for n in found for name in n["capacity"]}.difference(resources))
    rows = [
        [
            *(node["node"], words.node_state(node), node["zone"] or "-", _load(node)),
            *(
                words.share(r, node["used"].get(r, 0), node["allocatable"].get(r))
                for r in resources
            ),
            *[",".join(f"{key}={value}" for key, value in sorted(node["labels"].items()))] * wide,
        ]
        for node in found
    ]
    amounts = [f">{name.upper()}" for name in resources]
    screen.table(["NODE", "STATE", "ZONE", ">REPLICAS", *amounts, *["LABELS"] * wide], rows)
    if not rows:
        screen.warn("No nodes found.")
    _drains(screen, found)
    if odd := [node for node in found if "ignored_fields" in node]:
        fields = words.some(sorted({name for node in odd for name in node["ignored_fields"]}))
        names = words.some(node["node"] for node in odd)
        screen.warn(f"Unknown fields in the heartbeats of {names} are ignored: {fields}")


def _drains(screen: Screen, found: list[Json]) -> None:
    """A line for each drain that has more to tell than its nodes' state."""
    told: dict[str, list[str]] = {}
    for node in found:
        drain = node.get("drain") or {}
        manner = ["in place"] * drain.get("in_place", 0) + ["with force"] * drain.get("force", 0)
        if text := " ".join([*manner, words.author(drain)]).strip():
            told.setdefault(text, []).append(node["node"])
    for text, names in told.items():
        screen.say(f"{words.some(names)}: drained {text}")


def workloads(screen: Screen, answer: Json) -> None:
    rows = []
    for each in answer["workloads"]:
        held = each.get("count", len(each["placements"]))
        failed = len(words.failed(each))
        offline = each.get("offline", 0)
        faults = {"offline": offline, "failed": failed, "short": each["missing"]}
        faults["stopped"] = len(words.stopped(each))
        faults["unhealthy"] = sum(
            p["state"] == "unhealthy" and not p.get("failed") for p in each["placements"]
        )
        state = words.state(",".join(name for name in faults if faults[name]) or "placed")
        count = f"{held - failed - offline:,}/{held + each['missing']:,}"
        count += f" ({each['completed']:,} completed)" if each.get("completed") else ""
        counts = [count, f"{each['available']:,}", _revision(each)]
        rows.append([each["workload"], state, *counts, *_basic(each), words.nodes_of(each, 2)])
    for each in answer["waiting"]:
        until = f"until {words.moment(each['until'])}"
        rows.append([each["workload"], words.state("waiting"), *"---", *_basic(each), until])
    headings = [">REPLICAS", ">AVAILABLE", "REVISION", ">CPU", ">MEMORY"]
    owners = [each.get("owner") for each in (*answer["workloads"], *answer["waiting"])]
    if any(owners):
        rows = [[row[0], owner or "-", *row[1:]] for row, owner in zip(rows, owners, strict=True)]
    screen.table(["WORKLOAD", *["OWNER"] * any(owners), "STATE", *headings, "NODES"], rows)
    if not rows:
        screen.warn("No workloads found.")


def _revision(workload: Json) -> str:
    if not (rollout := workload["rollout"]):
        return str(workload["revision"])
    share = f"{rollout['updated']:,}/{rollout['replicas']:,}"
    return f"{workload['revision']} ({rollout['state']} {share})"


def _basic(workload: Json) -> list[str]:
    if any("role" in each for each in workload.get("placements", ())):
        return ["by role"] * 2
    needs = workload["needs"]
    return [words.amount(name, needs[name]) if name in needs else "-" for name in ("cpu", "memory")]


def domains(screen: Screen, answer: Json) -> None:
    found = [(kind, each) for kind in ("provider", "region", "zone") for each in answer[f"{kind}s"]]
    amounts = {"cpu": ">CPU", "memory": ">MEMORY"}
    if any(each.get("gpu") for _, each in found):
        amounts |= {"gpu": ">GPU", "gpu_free": ">FREE", "gpu_stranded": ">STRANDED"}
    rows = [
        [
            *(kind, each["name"]),
            *(f"{each[name]:,}" for name in ("nodes", "online_nodes", "replicas")),
            *(words.amount(name, each[name]) for name in amounts),
        ]
        for kind, each in found
    ]
    screen.table(["KIND", "NAME", ">NODES", ">ONLINE", ">REPLICAS", *amounts.values()], rows)
    if answer["unlabeled_nodes"] or not rows:
        screen.say(
            f"{counted(answer['unlabeled_nodes'], 'node')} without provider, region or zone."
        )


def risks(screen: Screen, answer: Json) -> None:
    found = sorted(answer["risks"], key=lambda risk: LEVELS.index(risk["level"]))
    rows = [[words.state(each["level"]), each["kind"], each["message"]] for each in found]
    screen.table(["LEVEL", "KIND", "WHAT"], rows)
    levels = Counter(each["level"] for each in found)
    screen.say(f"Firing {_tally({'total': len(found), **levels})}" if found else "No risks.")


def dead_letters(screen: Screen, found: Json) -> None:
    for letter in found["dead_letters"]:
        source = letter["source"]
        form = "{topic}, partition {partition}, offset {offset}" if "topic" in source else None
        place = (form or "{file}:{line}").format_map(source)
        when = [["time", words.moment(letter["time"])]] if form else []
        rest = [["from", place], *when, ["event", letter["excerpt"]]]
        screen.table([], [["error", letter["error"]], *rest])
        screen.say()
    if any("withheld" in letter for letter in found["dead_letters"]):
        screen.say("What may be a workload's data is hidden; see --show-data.")
