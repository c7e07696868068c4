"""Programs from PATH or else, without root, from conda-forge."""

import re
import shutil
import subprocess
import sys
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

from placerd.local.cache import cache_folder, installed, progress
from placerd.local.errors import LocalError
from placerd.local.process import last_lines, run_to_end

_OLDEST_JAVA = 17
_JAVA_PACKAGES = ("openjdk=21", "maven")  # together, or Maven would bring a second Java


def program(name: str, *packages: str) -> Path:
    """The program `name` from PATH, or else from the conda-forge `packages`."""
    found = shutil.which(name)
    return Path(found) if found else conda_program(name, *packages)


def conda_program(name: str, *packages: str) -> Path:
    """The program `name` from conda-forge packages such as "etcd" or "openjdk=21"."""
    folder = re.sub(r"[^\w.]+", "-", " ".join(packages))
    return installed(folder, partial(_install, packages)) / "bin" / name


@cache
def java() -> Path:
    """A Java that is new enough for Kafka."""
    found = shutil.which("java")
    if found and _java_release(found) >= _OLDEST_JAVA:
        return Path(found)
    return conda_program("java", *_JAVA_PACKAGES)


def maven() -> Path:
    return program("mvn", *_JAVA_PACKAGES)


def _java_release(path: str) -> int:
    """Its major version, or 0 for a stub such as the one macOS ships."""
    banner = subprocess.run([path, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(\d+)', banner)
    return int(version[1]) if version else 0


def _install(packages: tuple[str, ...], prefix: Path) -> None:
    wanted = " and ".join(packages)
    if find_spec("rattler") is None:
        raise LocalError(
            f"{wanted} is needed. Put it on PATH, or add placerd's [local] extra "
            "(pip install py-rattler), which fetches it without root."
        )
    log = prefix / "install.log"
    installer = [sys.executable, "-P", "-m", "placerd.local.conda"]
    with progress(f"Installing {wanted} from conda-forge"):
        if not run_to_end([*installer, prefix, cache_folder() / "conda", *packages], log):
            raise LocalError(
                f"cannot install {wanted} from conda-forge. The first start needs the network: "
                f"check the connection and any proxy, or put it on PATH.\n{last_lines(log)}"
            )
