"""The trace's nodes and tasks, with shares of cards."""

from typing import NamedTuple

from tests.tools.trace.alibaba import NODES_FILE, read_rows

TASK_FILES = "openb_pod_list_*.csv"


class Node(NamedTuple):
    name: str
    cpu: int
    memory: int
    cards: int
    model: str

    def heartbeat(self):
        gpus = [{"name": f"c{number}", "model": self.model} for number in range(self.cards)]
        fields = {"node": self.name, "capacity": _size(self), "gpus": gpus}
        return {"type": "node.heartbeat"} | fields


class Task(NamedTuple):
    cpu: int
    memory: int
    cards: int
    share: int  # of each card, in thousandths
    models: tuple[str, ...] = ()

    @property
    def gpu(self):
        return self.cards * self.share

    def without_gpu(self):
        return Task(self.cpu, self.memory, 0, 0)

    def request(self, name):
        needs = _size(self) | {"gpu": self.gpu / 1000}
        event = {"type": "workload.place", "id": name, "workload": name, "needs": needs}
        return event | ({"gpu": {"models": self.models}} if self.models else {})


def _size(sized):
    return {"cpu": f"{sized.cpu}m", "memory": f"{sized.memory}Mi"}


def read_nodes(folder):
    """Those with cards, as in the paper."""
    return [node for node in read_rows(folder / NODES_FILE, _node) if node.cards]


def read_task_lists(folder):
    """By the last word of each file's name."""
    paths = sorted(folder.glob(TASK_FILES))
    return {path.stem.split("_")[-1]: read_rows(path, _task) for path in paths}


def _node(row):
    amounts = (int(row[column]) for column in ("cpu_milli", "memory_mib", "gpu"))
    return Node(row["sn"], *amounts, row["model"])


def _task(row):
    columns = "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"
    task = Task(*(int(row[column] or 0) for column in columns))
    models = {*row["gpu_spec"].split("|")} - {""} if task.gpu else ()
    return task._replace(models=tuple(sorted(models)))
