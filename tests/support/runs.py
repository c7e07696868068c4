"""What the replicas' own records show, without asking an agent or a daemon."""

import json
import os
import shlex
import sys
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import psutil


def script(file, text):
    file.write_text(f"#!/bin/sh\n{text}\n")
    file.chmod(0o755)
    return str(file)


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@dataclass
class Run:
    pid: int
    helpers: list
    given: dict
    environment: dict
    started: float
    last_seen: float
    got_sigterm: bool
    is_live: bool

    @property
    def name(self):
        return f"{self.given['workload']}/{self.given['replica']}"

    @property
    def node(self):
        return self.environment["PLACERD_NODE"]

    def __repr__(self):
        return f"{self.name} on {self.node}, {self.started:.2f} to {self.last_seen:.2f}"


class Runs:
    def __init__(self, folder):
        self._folder = folder / "runs"
        self._folder.mkdir()
        source = Path(__file__).with_name("replica.py")
        words = sys.executable, "-I", "-S", source, self._folder, os.getpid()
        self.program = script(folder / "replica", f"exec {shlex.join(map(str, words))}")

    def all(self, workload=None):
        runs = sorted(map(self._read, self._folder.glob("*.json")), key=lambda run: run.started)
        return [run for run in runs if workload in (None, run.given["workload"])]

    def live(self, workload=None):
        return [run for run in self.all(workload) if run.is_live]

    def _read(self, file):
        fields = json.loads(file.read_text())
        is_live = is_alive(fields["pid"])
        pulse = file.with_suffix(".pulse").read_text()
        seen = {"last_seen": float(pulse[:20]), "got_sigterm": pulse[20:] == "1"}
        return Run(**fields, **seen, is_live=is_live)


def doubles(runs):
    """The pairs that were one replica running twice at once."""
    return [
        (one, other)
        for one, other in combinations(runs, 2)
        if one.name == other.name
        and max(one.started, other.started) <= min(one.last_seen, other.last_seen)
    ]


def disturbed(before, runs):
    """Those that were live before, and have since stopped or been asked to."""
    were_live = {(run.pid, run.started) for run in before}
    ending = (run for run in runs if run.got_sigterm or not run.is_live)
    return [run for run in ending if (run.pid, run.started) in were_live]
