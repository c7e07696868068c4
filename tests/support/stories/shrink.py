"""Cuts a failing story down, and writes it as a file that `placerd replay` takes."""

import json

ESSENTIAL = ("type", "id", "workload", "node", "name", "kind", "workloads", "replica", "state")
RISKS_SHOWN = ("rule_violated", "drain_blocked", "mass_outage", "handover_stuck")


def shrink(run, kind):
    """A run of as little of the story as still draws a complaint of this kind."""

    def fails(events):
        return any(each.kind == kind for each in type(run).of(events).complaints)

    events = run.events
    while (shorter := _simplify(_drop_events(events, fails), fails)) != events:
        events = shorter
    return type(run).of(events)


def _drop_events(events, fails):
    # The first event turns timeouts off. Without it, nodes would be lost for no visible reason.
    for size in (16, 4, 1):
        for start in reversed(range(1, len(events), size)):
            if fails(shorter := events[:start] + events[start + size :]):
                events = shorter
    return events


def _simplify(events, fails):
    for place in range(1, len(events)):
        is_simpler = True
        while is_simpler:
            tries = ([*events[:place], e, *events[place + 1 :]] for e in _simpler(events[place]))
            found = next(filter(fails, tries), None)
            is_simpler = found is not None
            events = found or events
    return events


def _simpler(event):
    for key, value in event.items():
        if key in ESSENTIAL:
            continue
        yield {other: kept for other, kept in event.items() if other != key}
        if isinstance(value, dict) and len(value) > 1:
            for part in value:
                yield event | {key: {other: value[other] for other in value if other != part}}
        elif isinstance(value, list) and len(value) > 1:
            for place in range(len(value)):
                yield event | {key: value[:place] + value[place + 1 :]}
        elif key == "replicas" and value != "all" and value > 1:
            yield event | {key: value - 1}


def transcript(run):
    """Each event, with what it published and the complaints about it as comments."""
    lines = []
    for event, outputs, complaints in run.steps:
        if event["type"].startswith("query.") and not complaints:
            continue
        lines.append(json.dumps(event))
        lines += [f"#   {summary}" for summary in map(_summary, outputs) if summary]
        lines += [f"# WRONG {line}" for each in complaints for line in str(each).splitlines()]
    return "\n".join(lines)


def _summary(output):
    if output["type"] == "risk" and output["kind"] in RISKS_SHOWN:
        return f"{output['key']} {output['state']}"
    if output["type"] == "ack" and output["outcome"] != "applied":
        return f"{output['outcome']}: {output.get('error')}"
    if output["type"] != "decision" or output["outcome"] == "invalid":
        return None
    placed = ", ".join(map(_placement, output["placements"])) or "no replicas"
    if rollout := output.get("rollout"):
        placed += f"; {rollout['state']}"
    return (
        f"seq {output['seq']} {output['cause']}: {output['workload']} {output['outcome']}, {placed}"
    )


def _placement(entry):
    origin = f" from {entry['from']}" if "from" in entry else ""
    marks = "".join(f" {key}" for key in ("failed", "stopped") if entry.get(key))
    return f"{entry['replica']} v{entry['revision']} on {entry['node']}{origin}{marks}"


def report(run, kind=None):
    """The shrunk story of a run's first complaint, or of its first of this kind."""
    return transcript(shrink(run, kind or run.complaints[0].kind))
