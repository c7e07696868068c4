"""The two trees that are compared, and how to run a script with the code of one."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
CACHE = ROOT / "build" / "against"
SCRIPTS = ("probe.py", "write_stories.py")


class Failed(Exception):
    """The comparison could not be made."""


class Side(NamedTuple):
    name: str
    tree: Path

    @property
    def python_path(self):
        return os.pathsep.join(str(self.tree / folder) for folder in ("daemon", "consumers", "."))

    def script(self, name):
        return self.tree / HERE.relative_to(ROOT) / name

    def start(self, script, *arguments, **options):
        command = [sys.executable, "-P", self.script(script), *map(str, arguments)]
        env = os.environ | {"PYTHONPATH": self.python_path}
        return subprocess.Popen(command, env=env, text=True, **options)

    @contextmanager
    def probe(self):
        """Yields a function that has the probe do one job."""
        with self.start("probe.py", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

            def call(*job):
                print(json.dumps(job, default=str), file=process.stdin, flush=True)
                if answer := process.stdout.readline():
                    return json.loads(answer)
                raise Failed(f"the probe of {self.name} ended")

            yield call


WORKING_TREE = Side("working tree", ROOT)


def git(*arguments):
    done = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True)
    if done.returncode:
        raise Failed(done.stderr.decode().strip())
    return done.stdout


def export(revision):
    commit = git("rev-parse", "--verify", f"{revision}^{{commit}}").decode().strip()
    side = Side(revision, CACHE / commit / "tree")
    if not side.tree.exists():
        side.tree.parent.mkdir(parents=True, exist_ok=True)
        unfinished = Path(tempfile.mkdtemp(dir=side.tree.parent))
        subprocess.run(["tar", "-x"], input=git("archive", commit), cwd=unfinished, check=True)
        unfinished.rename(side.tree)
    for name in SCRIPTS:
        path = (HERE / name).relative_to(ROOT)
        if not git("ls-tree", commit, path):
            side.script(name).parent.mkdir(parents=True, exist_ok=True)
            side.script(name).write_bytes(_first_version(path))
    return side


def _first_version(path):
    """It has the names that revisions from before this tool know."""
    commits = git("log", "--diff-filter=A", "--format=%H", "--", path).decode().split()
    return git("show", f"{commits[-1]}:{path}") if commits else (ROOT / path).read_bytes()
