"""`make chaos`: a long seeded run, with a summary by kind of fault."""

import argparse
import json
import pickle
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random

from placerd.local import KafkaServer
from placerd.local.process import interrupt_on_signals
from tests.support import wait_until
from tests.tools.chaos.checker import Violation
from tests.tools.chaos.faults import WEIGHTS, leaders, schedule
from tests.tools.chaos.lab import SHORT_TIMEOUTS, Lab
from tests.tools.chaos.run import inject, judge

SECONDS_PER_FAULT = 4
TAKEOVERS = 3
TAKEOVER_GOALS_S = {leaders.leader_killed: 5, leaders.leader_terminated: 2}


def main():
    options = _options()
    interrupt_on_signals()
    folder, started = Path(tempfile.mkdtemp(prefix="placerd-chaos-")), time.monotonic()
    print(f"Seed {options.seed}. Logs are in {folder}, which stays if the run fails.", flush=True)
    rate = max(100, options.requests / (options.faults * SECONDS_PER_FAULT))
    with (
        KafkaServer(folder / "kafka") as kafka,
        Lab(folder, kafka, options.seed, rate, SHORT_TIMEOUTS if options.only else {}) as lab,
    ):
        if not options.only:
            _measure_takeovers(lab)
            _shorten_timeouts(lab)
        _inject_all(lab, options, started + 60 * options.minutes)
        violations = judge(lab)
    _summarise(lab, violations, time.monotonic() - started)
    if violations:
        (folder / "history.pickle").write_bytes(pickle.dumps(lab.history))
        sys.exit(1)
    shutil.rmtree(folder)


def _options():
    kinds = {fault.__name__: fault for fault in WEIGHTS}
    parser = argparse.ArgumentParser(prog="python -m tests.tools.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--requests", type=int, default=200_000, help="at least this many")
    parser.add_argument("--minutes", type=float, default=40, help="then stop, judge and fail")
    parser.add_argument("--only", nargs="+", choices=kinds, metavar="KIND", help="these, in turn")
    options = parser.parse_args()
    options.schedule = schedule(Random(options.seed), options.faults)
    if options.only:
        options.schedule = [kinds[name] for name in options.only * options.faults][: options.faults]
    return options


def _measure_takeovers(lab):
    for fault in list(TAKEOVER_GOALS_S) * TAKEOVERS:
        inject(lab, fault, _with_defaults(fault))


def _with_defaults(fault):
    return f"{fault.__name__}, default timeouts"


def _shorten_timeouts(lab):
    lab.fault = "start"
    lab.daemons.settings |= SHORT_TIMEOUTS
    for seat in lab.daemons.seats:
        seat.daemon.terminate()
        lab.daemons.start(seat)
    lab.daemons.leader()


def _inject_all(lab, options, ends):
    for number, fault in enumerate(options.schedule, 1):
        if time.monotonic() > ends:
            lab.violations.append(Violation("out_of_time", f"after {number - 1} of the faults"))
            return
        print(f"{time.strftime('%X')} {number:4} {fault.__name__}", flush=True)
        try:
            inject(lab, fault)
            _send_up_to(lab, options.requests * number // options.faults)
        except AssertionError:
            for seat in lab.daemons.seats:
                print(f"See {seat.daemon.log_file}", file=sys.stderr)
            raise


def _send_up_to(lab, requests):
    """Make up for the fault's slow time. The next fault strikes while the last of these waits."""
    rate, lab.load.rate = lab.load.rate, 10_000
    wait_until(lambda: lab.load.sent >= requests, "the cell to work off its share", 300)
    lab.load.rate = rate


def _summarise(lab, violations, seconds):
    print(f"\n{'fault':38} count  answers again, median/worst s  peak MiB  files")
    for name, each in sorted(lab.figures.items()):
        if each.count:
            delays = f"{statistics.median(each.delays_s):.1f} / {max(each.delays_s):.1f}"
            usage = f"{each.resident_bytes >> 20:9} {each.open_files:6}"
            print(f"{name:38} {each.count:5} {delays:>30} {usage}")
    for fault, goal_s in TAKEOVER_GOALS_S.items():
        if worst_s := max(lab.figures[_with_defaults(fault)].delays_s, default=0):
            verdict = f"goal {goal_s} s {'met' if worst_s <= goal_s else 'MISSED'}"
            print(f"Takeover, {fault.__name__}: {worst_s:.1f} s at worst; {verdict}")
    _summarise_history(lab.history)
    for kind, count in Counter(each.kind for each in violations).items():
        examples = [each.detail for each in violations if each.kind == kind][:5]
        print(f"VIOLATION {kind}, {count} times:", *examples, sep="\n  ")
    faults = sum(each.count for each in lab.figures.values())
    requests = lab.history.accepted.total()
    print(f"{faults} faults, {requests:,} requests, {seconds:.0f} s: {len(violations)} violations")


def _summarise_history(history):
    values = {value for _, _, value in history.published}
    kinds = Counter(map(_kind_of, values))
    print("Outputs:", ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common()))
    print(f"{len(history.published) - len(values):,} were published again, byte for byte")


def _kind_of(value):
    output = json.loads(value)
    if output.get("duplicate"):
        return "duplicate"
    if output.get("cause", "request") != "request":
        return f"after {output['cause']}"
    return output.get("outcome", output["type"])


main()
