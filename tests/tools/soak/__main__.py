"""Plays seeded stories through the engine, and lists those that draw a complaint.

python -m tests.tools.soak --stories 10000 --jobs 2
python -m tests.tools.soak --show 17 > story.jsonl && placerd replay story.jsonl
"""

import argparse
import sys
import time
from collections import defaultdict
from functools import partial
from multiprocessing import Pool

from tests.support.stories.changes import ChangeStory
from tests.support.stories.promises import RUNS
from tests.support.stories.sharing import CrowdStory, SharingStory
from tests.support.stories.shrink import report, transcript
from tests.support.stories.story import Story, play

SEEDS_SHOWN = 12
STORIES = {"moves": Story, "changes": ChangeStory, "sharing": SharingStory, "crowds": CrowdStory}


def main(arguments=None):
    options = _options(arguments)
    return _soak(options) if options.show is None else _show(options)


def _options(arguments):
    parser = argparse.ArgumentParser(
        prog="python -m tests.tools.soak",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--stories", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--check", choices=RUNS, default="safety", help="safety includes progress")
    parser.add_argument("--of", choices=STORIES, default="moves", help="what the stories are about")
    parser.add_argument("--kind", help="heed only complaints of this kind")
    parser.add_argument("--show", type=int, metavar="SEED", help="print that story, cut down")
    parser.add_argument("--whole", action="store_true", help="with --show, do not cut it down")
    return parser.parse_args(arguments)


def _heeded(run, options):
    return [each for each in run.complaints if options.kind in (None, each.kind)]


def _complaints(options, seed):
    try:
        return seed, _heeded(play(seed, RUNS[options.check], STORIES[options.of]), options)
    except Exception as error:
        error.add_note(f"in story {seed}")
        raise


def _results(options):
    seeds = range(options.first, options.first + options.stories)
    judge = partial(_complaints, options)
    if options.jobs == 1:
        yield from map(judge, seeds)
        return
    with Pool(options.jobs) as pool:
        yield from pool.imap(judge, seeds, chunksize=10)


def _soak(options):
    started = time.monotonic()
    seeds_by_kind = defaultdict(list)
    failed = 0
    for seed, complaints in _results(options):
        if complaints:
            failed += 1
            print(
                f"{seed}: {complaints[0].kind}: {complaints[0].detail.splitlines()[-1]}", flush=True
            )
        for kind in {each.kind for each in complaints}:
            seeds_by_kind[kind].append(seed)
    print(f"{failed} of {options.stories} stories failed, in {time.monotonic() - started:.0f} s.")
    for kind, seeds in sorted(seeds_by_kind.items()):
        print(f"  {kind:<14}{len(seeds):>5}  seeds {' '.join(map(str, seeds[:SEEDS_SHOWN]))}")
    return 1 if failed else 0


def _show(options):
    run = play(options.show, RUNS[options.check], STORIES[options.of])
    complaints = _heeded(run, options)
    if options.whole or not complaints:
        print(transcript(run))
    else:
        print(report(run, complaints[0].kind))
    if not complaints:
        print("# No complaint.")
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())
