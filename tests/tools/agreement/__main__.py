"""Compare placerd, after an import, with the real kube-scheduler on seeded random cases."""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

from placerd.local.process import interrupt_on_signals
from tests.tools.agreement.cases import Case
from tests.tools.agreement.compare import AGREES, SABOTAGES, compare, imported
from tests.tools.agreement.differences import UNEXPLAINED
from tests.tools.agreement.peer import ask

FOLDER = Path("build/agreement")
FEWEST_FOR_SABOTAGE = 300


def judge(verdicts):
    """Print the figures, and return whether all is well."""
    cases = [(verdict, imported(verdict)) for verdict in verdicts]
    results = [compare(*case) for case in cases]
    placed = sum(verdict.node is not None for verdict in verdicts)
    print(f"kube-scheduler placed {placed} pods and refused {len(verdicts) - placed}")
    for result, count in Counter(results).most_common():
        print(f"{count:6}  {result}")
    for verdict, result in zip(verdicts, results, strict=True):
        if result == UNEXPLAINED:
            print(f"{UNEXPLAINED}: {_save(verdict)}: {verdict.node or verdict.message}")
    agreeing = [case for case, result in zip(cases, results, strict=True) if result == AGREES]
    is_sensitive = len(verdicts) < FEWEST_FOR_SABOTAGE or _notices_sabotage(agreeing)
    return is_sensitive and UNEXPLAINED not in results


def _notices_sabotage(cases):
    print("The first case to fail when the import is made to forget:")
    caught = []
    for name, spoil in SABOTAGES.items():
        spoiled = ((verdict, bad) for verdict, good in cases if (bad := spoil(good)) != good)
        caught.append(next((v.name for v, bad in spoiled if compare(v, bad) == UNEXPLAINED), None))
        print(f"{caught[-1] or 'none':>6}  {name}", flush=True)
    return all(caught)


def _save(verdict):
    FOLDER.mkdir(parents=True, exist_ok=True)
    path = FOLDER / f"{verdict.name}.json"
    path.write_text("".join(f"{json.dumps(each, indent=1)}\n" for each in verdict.lists.values()))
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=500)
    args = parser.parse_args()
    interrupt_on_signals()
    print(f"Asking kube-scheduler about {args.cases} cases of seed {args.seed}", flush=True)
    sys.exit(not judge(ask([Case(args.seed, number) for number in range(args.cases)])))


if __name__ == "__main__":
    main()
