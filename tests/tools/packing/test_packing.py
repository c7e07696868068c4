import pytest

from tests.tools.packing.__main__ import main
from tests.tools.packing.runs import Run
from tests.tools.packing.trace import Node, Task
from tests.tools.trace.alibaba import NODES_FILE, TraceError


def write_trace(folder, name, share):
    nodes = "sn,cpu_milli,memory_mib,gpu,model\nn1,8000,8000,5,T4\nn2,8000,8000,0,\n"
    (folder / NODES_FILE).write_text(nodes)
    tasks = f"cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n500,,1,{share},T4|A10\n"
    (folder / f"openb_pod_list_{name}.csv").write_text(tasks)


def test_it_fails_below_fgd(tmp_path, capsys):
    write_trace(tmp_path, "default", 600)
    assert main([str(tmp_path), "--only", "filling"]) == "default: tight is not above FGD"
    assert "tight 60.00% and 60.00%" in capsys.readouterr().out
    write_trace(tmp_path, "default", 500)
    assert main([str(tmp_path), "--only", "filling"]) == 0


@pytest.mark.parametrize("part", ["ending", "no-gpu"])
def test_equal_halves_fill_the_fleet(tmp_path, capsys, part):
    write_trace(tmp_path, "halves", 500)
    assert main([str(tmp_path), "--only", part, "--seeds", "1"]) == 0
    assert "tight 100.00%; pack 100.00%" in capsys.readouterr().out


def test_an_overbooked_card_is_noticed():
    run = Run([Node("n", 8000, 8000, 1, "T4")], "tight")
    task = Task(1, 1, 1, 600)
    run.place(task)
    with pytest.raises(TraceError, match="overbooks n"):
        run._book("again", task, {"node": "n", "gpus": [{"name": "c0", "share": 0.6}]})
