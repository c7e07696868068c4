"""The trace tool, on a small generated trace of the real one's format."""

import random

import pytest

from tests.tools.trace.__main__ import check
from tests.tools.trace.alibaba import (
    NODES_FILE,
    TASKS_FILE,
    Node,
    Size,
    Task,
    TraceError,
    read_trace,
)
from tests.tools.trace.audit import audit, differences

NODE_COLUMNS = "sn,cpu_milli,memory_mib,gpu,model"
TASK_COLUMNS = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time"


def write_trace(folder, nodes, tasks):
    (folder / NODES_FILE).write_text("\n".join([NODE_COLUMNS, *nodes]))
    (folder / TASKS_FILE).write_text("\n".join([TASK_COLUMNS, *tasks]))


def test_a_trace_that_overfills_the_fleet_passes_the_audit_and_equals_the_replay(
    servers, tmp_path, capsys
):
    pick = random.Random(7).choice
    machines = ["32000,262144,0,", "64000,262144,2,T4", "96000,393216,8,V100"]
    gpus = ["0,0,", "1,460,", "1,1000,T4", "2,1000,T4|V100", "8,1000,"]
    nodes = [f"node-{n},{pick(machines)}" for n in range(40)]
    tasks = [
        f"pod-{n},{pick([3152, 12000])},{pick([0, 5600, 49152])},{pick(gpus)},{pick(range(99))},99"
        for n in range(400)
    ]
    write_trace(tmp_path, nodes, tasks)
    assert check(servers, *read_trace(tmp_path)) == []
    [totals] = [line for line in capsys.readouterr().out.splitlines() if "answers:" in line]
    assert totals.startswith("400 answers") and "placed" in totals and "rejected" in totals


def answer(seq, task, *nodes):
    outcome = "placed" if nodes else "rejected"
    placements = [{"node": node} for node in nodes]
    return {
        "seq": seq,
        "request": task,
        "workload": task,
        "outcome": outcome,
        "placements": placements,
    }


@pytest.mark.parametrize(
    ("answers", "faults"),
    [
        ([answer(1, "x", "t4"), answer(2, "y")], []),
        ([answer(1, "x", "t4")], ["y got 0 answers"]),
        ([answer(1, "x", "t4"), answer(2, "y"), answer(3, "y")], ["y got 2 answers"]),
        ([answer(1, "x", "t4"), answer(2, "y", "t4")], ["y overbooks t4"]),
        ([answer(1, "x"), answer(2, "y", "t4")], ["x was rejected, though t4 had room"]),
        (
            [answer(1, "x", "t4"), answer(2, "y", "v100")],
            ["y is on v100, which has the wrong GPU model"],
        ),
    ],
)
def test_the_audit_finds_each_kind_of_fault(answers, faults):
    nodes = [Node("t4", Size(4000, 64, 1), "T4"), Node("v100", Size(4000, 64, 1), "V100")]
    tasks = [Task(name, Size(1000, 1, 1), ["T4"], 0) for name in "xy"]
    assert audit(nodes, tasks, answers) == faults


def test_a_different_node_is_a_difference():
    ours, theirs = [answer(1, "x", "a"), answer(2, "y")], [answer(1, "x", "b"), answer(2, "y")]
    assert differences(ours, theirs, "Redis") == ["x was given ['a'], but has ['b'] in Redis"]


def test_a_bad_number_is_reported_with_its_file_and_line(tmp_path):
    write_trace(tmp_path, ["a,1000,1,0,", "b,lots,1,0,"], [])
    with pytest.raises(TraceError, match=rf"{NODES_FILE}, line 3: .*'lots'"):
        read_trace(tmp_path)
