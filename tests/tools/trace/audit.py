"""Judges answers from the trace's own numbers, with no code from placerd."""

from collections import Counter


def audit(nodes, tasks, answers):
    """Every fault in `answers`, as sentences. Nothing in the trace is ever released."""
    counts = Counter(answer["request"] for answer in answers)
    faults = [f"{t.name} got {counts[t.name]} answers" for t in tasks if counts[t.name] != 1]
    by_name = {task.name: task for task in tasks}
    models = {node.name: node.model for node in nodes}
    free = {node.name: list(node.size) for node in nodes}

    def allowed(task, node):
        return not task.models or models[node] in task.models

    def fits(task, node):
        return all(need <= room for need, room in zip(task.size, free[node], strict=True))

    for answer in sorted(answers, key=lambda answer: answer["seq"]):
        task, chosen = by_name[answer["request"]], chosen_nodes(answer)
        if answer["outcome"] == "rejected" and not chosen:
            if room := next((n for n in free if allowed(task, n) and fits(task, n)), None):
                faults.append(f"{task.name} was rejected, though {room} had room")
        elif answer["outcome"] == "placed" and len(chosen) == 1:
            (node,) = chosen
            if not allowed(task, node):
                faults.append(f"{task.name} is on {node}, which has the wrong GPU model")
            if not fits(task, node):
                faults.append(f"{task.name} overbooks {node}")
            free[node] = [room - need for need, room in zip(task.size, free[node], strict=True)]
        else:
            faults.append(f"{task.name} was answered {answer['outcome']} on {chosen}")
    return faults


def differences(answers, others, where):
    """The workloads that `others`, which come from `where`, put on other nodes."""
    ours, theirs = ({a["workload"]: chosen_nodes(a) for a in side} for side in (answers, others))
    return [
        f"{name} was given {ours.get(name)}, but has {theirs.get(name)} in {where}"
        for name in sorted(ours.keys() | theirs.keys())
        if ours.get(name) != theirs.get(name)
    ]


def chosen_nodes(answer):
    return [placement["node"] for placement in answer.get("placements", [])]
