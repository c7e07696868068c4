"""python -m tests.tools.trace FOLDER"""

import argparse
import contextlib
import io
import sys
import tempfile
from collections import Counter
from pathlib import Path

from placerd.local import LocalError, local_servers
from tests.tools.trace.alibaba import TraceError, read_trace
from tests.tools.trace.audit import audit, differences
from tests.tools.trace.live import through_replay, through_servers

FAULTS_SHOWN = 20


def check(servers, nodes, tasks):
    """Run the trace, print the report and return the faults."""
    logs = io.StringIO()
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(logs):
        answers, seconds, stored = through_servers(servers, Path(folder), nodes, tasks)
    placed = [answer for answer in answers if answer["outcome"] == "placed"]
    findings = {
        "audit": audit(nodes, tasks, answers),
        "replay": differences(answers, through_replay(nodes, tasks), "the replay"),
        "redis": differences(placed, stored, "Redis"),
    }
    outcomes = Counter(answer["outcome"] for answer in answers)
    print(f"{len(nodes):,} nodes, {len(tasks):,} tasks")
    print(f"{len(answers):,} answers: {', '.join(f'{n:,} {o}' for o, n in outcomes.items())}")
    print(f"{seconds:.2f} s from first send to last answer: {len(answers) / seconds:,.0f} a second")
    for name, faults in findings.items():
        print(f"{name}: {len(faults)} faults", *faults[:FAULTS_SHOWN], sep="\n  ")
    faults = [fault for faults in findings.values() for fault in faults]
    if faults:
        print(logs.getvalue())
    return faults


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.tools.trace")
    parser.add_argument("folder", type=Path, help="holds cluster-trace-gpu-v2023's CSV files")
    try:
        nodes, tasks = read_trace(parser.parse_args().folder)
        with local_servers() as servers:
            return 1 if check(servers, nodes, tasks) else 0
    except (TraceError, LocalError) as error:
        return str(error)


if __name__ == "__main__":
    sys.exit(main())
