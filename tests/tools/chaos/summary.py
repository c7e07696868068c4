"""What a long run prints at its end."""

import json
import statistics
from collections import Counter


def print_figures(figures):
    print(f"\n{'fault':46} count  healings  answers again, median/worst s  peak MiB  files")
    for name, each in sorted(figures.items()):
        if each.count:
            delays = f"{statistics.median(each.delays_s):.1f} / {max(each.delays_s):.1f}"
            usage = f"{each.resident_bytes >> 20:9} {each.open_files:6}"
            print(f"{name:46} {each.count:5} {each.healings:9} {delays:>30} {usage}")


def print_verdict(history, violations):
    values = {value for _, _, value in history.published}
    kinds = Counter(map(_kind_of, values))
    print("Outputs:", ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common()))
    print(f"{len(history.published) - len(values):,} were published again, byte for byte")
    for kind, count in Counter(each.kind for each in violations).items():
        examples = [each.detail for each in violations if each.kind == kind][:5]
        print(f"VIOLATION {kind}, {count} times:", *examples, sep="\n  ")
    faults, requests = len(history.faults), history.accepted.total()
    print(f"{faults} faults, {requests:,} requests: {len(violations)} violations")


def _kind_of(value):
    output = json.loads(value)
    if output.get("duplicate"):
        return "duplicate"
    if output.get("cause", "request") != "request":
        return f"after {output['cause']}"
    return output.get("outcome", output["type"])
