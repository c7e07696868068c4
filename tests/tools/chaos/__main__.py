"""`make chaos`: a long seeded run, with a summary by kind of fault."""

import argparse
import shutil
import sys
import tempfile
import time
import traceback
from pathlib import Path
from random import Random

from placerd.local import KafkaCluster
from placerd.local.process import interrupt_on_signals
from tests.support import wait_until
from tests.tools.chaos.checker import check
from tests.tools.chaos.faults import KINDS, brokers, leaders, schedule
from tests.tools.chaos.history import History
from tests.tools.chaos.lab import SHORT_TIMEOUTS, Lab
from tests.tools.chaos.run import inject
from tests.tools.chaos.summary import print_figures, print_verdict

COMMAND = "python -m tests.tools.chaos"
SECONDS_PER_FAULT = 4
TAKEOVERS = 3
TAKEOVER_GOALS_S = {leaders.leader_killed: 5, leaders.leader_terminated: 2}


def main():
    options = _options()
    if options.check:
        sys.exit(0 if _passes(options.check) else 1)
    interrupt_on_signals()
    folder, started = Path(tempfile.mkdtemp(prefix="placerd-chaos-")), time.monotonic()
    print(f"Seed {options.seed}. Logs are in {folder}, which stays if the run fails.", flush=True)
    rate = max(100, options.requests / (options.faults * SECONDS_PER_FAULT))
    with KafkaCluster(folder / "kafka", options.brokers, config=brokers.CONFIG) as kafka:
        lab = Lab(folder, kafka, options.seed, rate, SHORT_TIMEOUTS if options.only else {})
        try:
            with lab:
                _run(lab, options, started + 60 * options.minutes)
        except (Exception, KeyboardInterrupt):
            if not lab.history.observed:  # the lab never started
                raise
            traceback.print_exc()
    print_figures(lab.figures)
    _print_takeovers(lab)
    print(f"The run took {time.monotonic() - started:.0f} s")
    if not _passes(History.load(lab.history_file)):
        sys.exit(f"To check it again: {COMMAND} --check {lab.history_file}")
    shutil.rmtree(folder)


def _options():
    parser = argparse.ArgumentParser(prog=COMMAND, description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--requests", type=int, default=200_000, help="at least this many")
    parser.add_argument("--brokers", type=int, choices=(1, 3), default=3)
    parser.add_argument("--minutes", type=float, default=40, help="then stop, judge and fail")
    parser.add_argument("--only", nargs="+", choices=KINDS, metavar="KIND", help="these, in turn")
    parser.add_argument("--check", type=_history, metavar="FILE", help="judge a run's history")
    options = parser.parse_args()
    options.schedule = schedule(Random(options.seed), options.faults, options.brokers)
    if options.only:
        options.schedule = [KINDS[name] for name in options.only * options.faults][: options.faults]
    if options.brokers == 1 and brokers.WEIGHTS.keys() & options.schedule:
        parser.error("the faults of one broker need --brokers 3")
    return options


def _history(path):
    try:
        return History.load(Path(path))
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise argparse.ArgumentTypeError(f"cannot read a history from {path}: {error}") from None


def _passes(history):
    violations = check(history)
    print_verdict(history, violations)
    return not violations


def _run(lab, options, ends):
    if not options.only:
        _measure_takeovers(lab)
        _shorten_timeouts(lab)
    _inject_all(lab, options, ends)
    lab.finish()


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
            lab.violate("out_of_time", f"after {number - 1} of the faults")
            return
        print(f"{time.strftime('%X')} {number:4} {fault.__name__}", flush=True)
        seen = len(lab.history.observed)
        try:
            inject(lab, fault)
            _send_up_to(lab, options.requests * number // options.faults)
        except AssertionError:
            for seat in lab.daemons.seats:
                print(f"See {seat.daemon.log_file}", file=sys.stderr)
            raise
        for kind, detail in lab.history.observed[seen:]:
            print(f"VIOLATION {kind}: {detail}", flush=True)


def _send_up_to(lab, requests):
    """Make up for the fault's slow time. The next fault strikes while the last of these waits."""
    rate, lab.load.rate = lab.load.rate, 10_000
    wait_until(lambda: lab.load.sent >= requests, "the cell to work off its share", 300)
    lab.load.rate = rate


def _print_takeovers(lab):
    for fault, goal_s in TAKEOVER_GOALS_S.items():
        if worst_s := max(lab.figures[_with_defaults(fault)].delays_s, default=0):
            verdict = f"goal {goal_s} s {'met' if worst_s <= goal_s else 'MISSED'}"
            print(f"Takeover, {fault.__name__}: {worst_s:.1f} s at worst; {verdict}")


main()
