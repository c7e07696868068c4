"""Compare the working tree's engine with that of a git revision."""

import argparse
import sys
from pathlib import Path

from placerd.bench.audit import AuditFailed
from placerd.local import LocalError
from placerd.local.process import interrupt_on_signals
from tests.tools.against import outputs, rates
from tests.tools.against.sides import Failed, export


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.tools.against", description=__doc__)
    parser.add_argument("revision")
    commands = parser.add_subparsers(dest="command")
    same = commands.add_parser("outputs", help="outputs and stored records (the default)")
    same.add_argument("folders", nargs="*", type=Path, help="with more .case files")
    same.add_argument("--stories", type=int, default=200, help="how many seeded ones")
    same.add_argument("--no-records", action="store_true", help="for a change of stored format")
    fast = commands.add_parser("rates", help="the plain, spread and anti-affinity rates")
    fast.add_argument("--nodes", type=int, default=5000)
    fast.add_argument("--rounds", type=int, default=7)
    fast.add_argument("--engine-only", action="store_true", help="without Kafka, Redis or daemon")
    args = parser.parse_args()
    return args if args.command else parser.parse_args([args.revision, "outputs"])


def main():
    args = parse_arguments()
    interrupt_on_signals()
    try:
        revision = export(args.revision)
        if args.command == "rates":
            rates.compare(revision, args.nodes, args.rounds, args.engine_only)
        elif not outputs.compare(revision, args.folders, args.stories, not args.no_records):
            sys.exit(1)
    except (Failed, AuditFailed, LocalError) as error:
        print(f"against: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
