"""Programs from PATH or else, without root, from the distribution's own packages."""

import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from placerd.local.cache import installed, progress
from placerd.local.errors import LocalError


def debian_program(name, package):
    """The program `name` from PATH, or else from Debian's `package`, without its dependencies."""
    if found := shutil.which(name):
        return Path(found)
    if not shutil.which("apt-get"):
        raise LocalError(f"{name} is needed, and there is no apt to fetch it. Put it on PATH.")
    return installed(f"debian-{package}", partial(_unpack, package)) / "usr/bin" / name


def _unpack(package, folder):
    with progress(f"Fetching {package} with apt"), tempfile.TemporaryDirectory() as scratch:
        # The system's lists may be empty or stale, and only root can update them.
        Path(scratch, "lists/partial").mkdir(parents=True)
        apt = ["apt-get", f"-oDir::State::Lists={scratch}/lists", f"-oDir::Cache={scratch}"]
        _run(package, scratch, *apt, "update")
        _run(package, scratch, *apt, "download", package)
        _run(package, scratch, "dpkg-deb", "--extract", *Path(scratch).glob("*.deb"), folder)


def _run(package, folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise LocalError(
            f"cannot fetch {package} with apt. The first run needs the network: check the "
            f"connection and apt's sources, or put its programs on PATH.\n{done.stderr}"
        )
