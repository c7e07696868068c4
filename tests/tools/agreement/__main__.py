"""Compare placerd, after an import, with the real kube-scheduler on seeded random cases."""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

from placerd.local.process import interrupt_on_signals
from tests.tools.agreement import preemption
from tests.tools.agreement.cases import Case
from tests.tools.agreement.compare import AGREES, SABOTAGES, compare, imported
from tests.tools.agreement.differences import UNEXPLAINED
from tests.tools.agreement.full_cases import FullCase
from tests.tools.agreement.peer import ask

FOLDER = Path("build/agreement")
FEWEST_FOR_SABOTAGE = 300


def judge(verdicts):
    """Print the figures, and return whether all is well."""
    cases = [(verdict, imported(verdict)) for verdict in verdicts]
    results = [compare(*case) for case in cases]
    placed = sum(verdict.node is not None for verdict in verdicts)
    print(f"kube-scheduler placed {placed} pods and refused {len(verdicts) - placed}")
    _report(zip(verdicts, results, strict=True))
    agreeing = [case for case, result in zip(cases, results, strict=True) if result == AGREES]
    is_sensitive = len(verdicts) < FEWEST_FOR_SABOTAGE or _notices_sabotage(agreeing)
    return is_sensitive and UNEXPLAINED not in results


def judge_preemption(cases):
    judged = preemption.results(cases)
    evicting = sum(bool(verdict.victims) for verdict, _ in judged)
    print(f"On {len(cases)} full clusters, kube-scheduler evicted for {evicting} pods")
    _report(judged)
    return all(result != UNEXPLAINED for _, result in judged)


def _report(judged):
    counts = Counter()
    for verdict, result in judged:
        counts[result] += 1
        if result == UNEXPLAINED:
            chosen = verdict.node or verdict.message
            print(f"{UNEXPLAINED}: {_save(verdict)}: {chosen}", *sorted(verdict.victims))
    for result, count in counts.most_common():
        print(f"{count:6}  {result}")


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
    parser.add_argument("--full-cases", type=int, default=200, help="in which pods may preempt")
    args = parser.parse_args()
    interrupt_on_signals()
    print(f"Asking kube-scheduler about {args.cases} cases of seed {args.seed}", flush=True)
    cases = [Case(args.seed, number) for number in range(args.cases)]
    full = [FullCase(args.seed, -1 - number) for number in range(args.full_cases)]
    sys.exit(not all([not cases or judge(ask(cases)), not full or judge_preemption(full)]))


if __name__ == "__main__":
    main()
