"""Each limit just under and far over, and the worst that fits within them all.

Run as a program, it caps its own memory and the processor time of each trial, and names each one.
"""

import json
import resource
import sys
import time
import warnings

from placerd.core.exchange import Limits
from tests.tools.fuzz.oracle import CheckedCell

MEMORY_BYTES = 1 << 30
TRIAL_CPU_S = 20
WIDE = "\U0001f600"  # the most bytes for one character of a name
ESCAPED = "\x01"  # and of a label's value


def line(kind, /, **fields):
    return json.dumps({"type": kind, **fields}, ensure_ascii=False, separators=(",", ":")).encode()


def beat(node="n", **fields):
    return line("node.heartbeat", node=node, **fields)


def place(workload="w", id="r", **fields):
    return line("workload.place", id=id, workload=workload, **fields)


def command(kind, /, name="c", **fields):
    return line(kind, id=name, name=name, **fields)


def names(count):
    return [f"{number:x}" for number in range(count)]


def widest(number):
    return f"{number:03}".rjust(253, WIDE)


def widest_labels(first=0, count=256):
    return {widest(first + number): ESCAPED * 253 for number in range(count)}


def nested(levels):
    return b"[" * levels + b"]" * levels


def match(*expressions):
    return place(affinity=[{"match": list(expressions)}])


def like(*globs):
    return {"key": "k", "op": "Like", "values": globs}


def weigher(**args):
    return {"name": "headroom", "args": args}


def with_raw(event, field, text):
    return b'%s,"%s":%s}' % (event[:-1], field.encode(), text)


# What is limited: an event of a given size, the limit, a size far over it, and the error's words.
LIMITS = {
    "bytes": (lambda n: beat().ljust(n), 1 << 20, 8 << 20, "1 MiB"),
    "nesting": (lambda n: with_raw(place(), "data", nested(n - 1)), 32, 400_000, "32 levels"),
    "values": (lambda n: beat(unknown=[0] * (n - 3)), 50_000, 500_000, "50,000 values"),
    "name": (lambda n: beat(WIDE * n), 253, 200_000, "253"),
    "label value": (lambda n: beat(labels={"k": ESCAPED * n}), 253, 100_000, "253"),
    "labels": (lambda n: place(labels=dict.fromkeys(names(n), "")), 256, 40_000, "256"),
    "node labels": (lambda n: beat(labels=dict.fromkeys(names(n), "")), 1024, 40_000, "1,024"),
    "resources": (lambda n: place(needs=dict.fromkeys(names(n), 1)), 64, 40_000, "limit"),
    "memory": (lambda n: place(needs={"memory": n}), 512 << 40, 10**300, "512Ti"),
    "disk": (lambda n: beat(disk_free=n), 8 << 50, 10**300, "8Pi"),
    "cpu": (lambda n: beat(capacity={"cpu": n}), 10**9, 2**64 - 1, "10^9"),
    "gpu": (lambda n: place(needs={"gpu": n}), 10**9, 2**63, "10^9"),
    "replicas": (lambda n: place(replicas=n, needs={"gpu": 1}), 10_000, 10**30, "10,000"),
    "explain": (lambda n: place(explain=n), 1000, 2**64 - 1, "1000"),
    "seconds": (lambda n: place(wait_s=n, needs={"gpu": 1}), 10**9, 10**300, "1000000000"),
    "data": (lambda n: place(data="x" * (n - 2)), 16 << 10, 10**6, "16 KiB"),
    "facts": (lambda n: beat(facts={"a": "x" * (n - 8)}), 16 << 10, 10**6, "16 KiB"),
    "metrics": (lambda n: beat(metrics=dict.fromkeys(names(n), 1e308)), 256, 40_000, "256"),
    "metric name": (lambda n: beat(metrics={"m" * n: 1}), 253, 10**6, "253"),
    "running": (lambda n: beat(running=names(n)), 10_000, 40_000, "10000"),
    "running name": (lambda n: beat(running=["r" * n]), 512, 10**6, "512"),
    "nodes": (lambda n: place(nodes=names(n)), 10_000, 40_000, "10000"),
    "exclude": (lambda n: place(exclude=names(n)), 10_000, 40_000, "10000"),
    "spread": (lambda n: place(spread=[{"topology": "z"}] * n), 64, 20_000, "64"),
    "replicas times entries": (
        lambda n: place(replicas=n, spread=[{"topology": "z"}] * 64),
        *(625, 10_000, "40,000"),
    ),
    "expressions": (lambda n: match(*[{"key": "k", "op": "Exists"}] * n), 256, 15_000, "256"),
    "expression values": (lambda n: match({"key": "k", "values": names(n)}), 1024, 40_000, "1024"),
    "Like expressions": (lambda n: match(*[like("*")] * n), 16, 9000, "limit"),
    "globs": (lambda n: match(like(*names(n))), 64, 40_000, "64"),
    "pattern": (lambda n: place(pattern="[" * n), 1024, 10**6, "1024"),
    "regex": (lambda n: place(regex="a" * n), 1024, 10**6, "1024"),
    "only_for": (lambda n: command("pool.put", only_for={"k": names(n)}), 1024, 40_000, "1024"),
    "rule's workloads": (
        lambda n: command("rule.put", kind="together", workloads=names(n)),
        *(1000, 40_000, "1000"),
    ),
    "rule's nodes": (
        lambda n: command("rule.put", kind="node", workloads=["w"], nodes=names(n)),
        *(10_000, 40_000, "10000"),
    ),
    "weighers": (lambda n: command("profile.put", weighers=[weigher()] * n), 16, 15_000, "16"),
    "args": (
        lambda n: command("profile.put", weighers=[weigher(a="x" * (n - 8))]),
        *(16 << 10, 10**6, "16 KiB"),
    ),
    "simulated": (
        lambda n: line("query.simulate", count=n, needs={"gpu": 1}),
        *(10_000, 10**18, "10000"),
    ),
}

MALFORMED = [
    *(nested(levels) for levels in (255, 1000, 1024, 400_000)),
    *(b'{"type":%s,"id":"r"}' % nested(levels) for levels in (255, 1000, 1023)),
    with_raw(place(), "replicas", b"9" * 10**6),
    with_raw(place(), "wait_s", b"1e999"),
    with_raw(beat(), "metrics", b'{"m":NaN}'),
    place(needs={"cpu": "9" * 10**6}),
    place(regex="((a{1000}){1000}){1000}"),
    place(**dict.fromkeys(names(45_000), 0)),
    place(affinity=[{"match": [{}] * 45_000}]),
    line("query.rules", rules=[{}] * 45_000),
    beat(metrics=dict.fromkeys(names(45_000), "")),
    *(with_raw(beat(), "facts", b'{"a":"%s"}' % text) for text in (b"\xff", b"\xc0\xaf")),
    *(with_raw(place(), "data", b'"%s"' % text) for text in (b"\\ud800", b"\xed\xa0\x80")),
    beat().decode().encode("utf-16"),
]


def errors_in(outputs):
    return [output["error"] for output in outputs if output.get("error")]


def try_limit(make, most, far_over, words):
    cell = CheckedCell()
    cell.take(beat())
    for size in (most + 1, far_over):
        errors = errors_in(cell.take(make(size)))
        assert errors and words in errors[0], (size, errors)
    assert not (errors := errors_in(cell.take(make(most)))), errors
    cell.check_reload()


def malformed():
    cell = CheckedCell()
    for value in MALFORMED:
        assert errors_in(cell.send(value, "control" if b'"id"' in value else "heartbeats"))
        assert cell.ask(value)["outcome"] == "invalid"
    (letter,) = cell.send(ESCAPED.encode() * (2 << 20), "requests", key=b"\xff" * (2 << 20))
    assert letter["size"] == 2 << 20


def flood_of_node_names():
    cell = CheckedCell(Limits(nodes=100))
    refused = [errors_in(cell.take(beat(name))) for name in names(600)]
    assert sum(map(len, refused)) == 500
    assert len(cell.cell.state.fleet) == len(cell.stored["nodes"]) == 100


def every_node_in_a_zone_of_its_own():
    cell = CheckedCell()
    cell.register(beat(name, labels={"zone": name}, capacity={name: 1}) for name in names(200))
    spread = [{"topology": "zone", "max": 1}]
    assert cell.take(place(replicas=200, spread=spread, explain=1000))[0]["outcome"] == "placed"


def largest_explanation():
    cell, resources = CheckedCell(), {widest(number): 1 for number in range(64)}
    for number in range(30):
        cell.take(beat(widest(number), capacity=resources))
    for replicas in (1, 31):
        request = place(id=str(replicas), replicas=replicas, needs=resources, explain=1000)
        answer, *_ = cell.take(request)
        assert answer["outcome"] == "rejected"
    cell.check_reload()


def most_replicas_with_the_longest_names():
    cell = CheckedCell()
    cell.take(beat(widest(0), labels={"region": ESCAPED * 253, "zone": ESCAPED * 253}))
    (answer,) = cell.take(place(widest(1), replicas=10_000))
    assert "over the limit" in answer["why"]
    cell.check_reload()


def sums_past_64_bits():
    cell, most = CheckedCell(), {"cpu": 10**9, "memory": "512Ti", "disk": "8Pi", "gpu": 10**9}
    policy = {"cpu_overcommit_percent": 1000, "memory_overcommit_percent": 1000}
    cell.take(line("policy.set", id="p", policy=policy))
    cell.take(beat(capacity=most, disk_free=0, labels={"zone": "a"}))
    assert cell.take(place(replicas=2100, pin="n", needs=most))[0]["outcome"] == "placed"
    assert cell.take(place("more", "r2", needs=most))[0]["outcome"] == "rejected"
    for question in ("query.domains", "query.risks"):
        assert not errors_in(cell.take(line(question)))
    cell.check_reload()


def main():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    warnings.simplefilter("error")
    trials = {name: (try_limit, *limit) for name, limit in LIMITS.items()}
    trials |= {trial.__name__: (trial,) for trial in WORST}
    for name in sys.argv[1:] or trials:
        print(name, flush=True)
        limit = int(time.process_time()) + TRIAL_CPU_S
        resource.setrlimit(resource.RLIMIT_CPU, (limit, resource.RLIM_INFINITY))
        trial, *arguments = trials[name]
        trial(*arguments)


WORST = [
    malformed,
    flood_of_node_names,
    every_node_in_a_zone_of_its_own,
    largest_explanation,
    most_replicas_with_the_longest_names,
    sums_past_64_bits,
]

if __name__ == "__main__":
    main()
