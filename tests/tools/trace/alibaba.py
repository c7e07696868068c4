"""Reads the format of Alibaba's cluster-trace-gpu-v2023 as events."""

import csv
from pathlib import Path
from typing import NamedTuple

NODES_FILE = "openb_node_list_all_node.csv"
TASKS_FILE = "openb_pod_list_default.csv"


class TraceError(Exception):
    pass


class Size(NamedTuple):
    cpu_milli: int
    memory_mib: int
    gpu: int

    def quantities(self):
        return {"cpu": f"{self.cpu_milli}m", "memory": f"{self.memory_mib}Mi", "gpu": self.gpu}


class Node(NamedTuple):
    name: str
    size: Size
    model: str

    def heartbeat(self):
        return {
            "type": "node.heartbeat",
            "node": self.name,
            "labels": {"model": self.model} if self.model else {},
            "capacity": self.size.quantities(),
        }


class Task(NamedTuple):
    name: str
    size: Size
    models: list[str]  # none means any
    created_s: int
    deleted_s: int = 0

    def request(self):
        match = [{"key": "model", "values": self.models}]
        return {
            "type": "workload.place",
            "id": self.name,
            "workload": self.name,
            "needs": self.size.quantities(),
            "affinity": [{"required": True, "match": match}] if self.models else [],
        }


def read_trace(folder: Path):
    """The nodes, and the tasks in the order in which they were created."""
    nodes, tasks = read_rows(folder / NODES_FILE, _node), read_rows(folder / TASKS_FILE, _task)
    return nodes, sorted(tasks, key=lambda task: task.created_s)


def _node(row):
    return Node(row["sn"], _size(row, "gpu"), row["model"])


def _task(row):
    models = [model for model in row["gpu_spec"].split("|") if model]
    times = int(row["creation_time"]), int(row["deletion_time"])
    return Task(row["name"], _size(row, "num_gpu"), models, *times)


def _size(row, gpu_column):
    return Size(int(row["cpu_milli"]), int(row["memory_mib"]), int(row[gpu_column]))


def read_rows(path, convert):
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.DictReader(file, restval="", skipinitialspace=True)
            rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or ()]
            items = [convert(row) for row in rows if any(row.values())]
    except OSError as error:
        raise TraceError(f"cannot read {path}: {error.strerror}") from error
    except KeyError as error:
        raise TraceError(f"{path} has no comma-separated column {error}") from error
    except ValueError as error:
        raise TraceError(f"{path}, line {rows.line_num}: {error}") from error
    if not items:
        raise TraceError(f"{path} has no rows")
    return items
