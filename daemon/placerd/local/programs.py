"""Programs from PATH or else, without root, from conda-forge."""

import asyncio
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

from placerd.local.cache import announce, cache_folder, installed
from placerd.local.errors import LocalError

_OLDEST_JAVA = 17


def program(name: str, package: str) -> Path:
    """The program `name` from PATH, or else from the conda-forge `package`."""
    found = shutil.which(name)
    return Path(found) if found else conda_program(name, package)


def conda_program(name: str, package: str) -> Path:
    """The program `name` from a conda-forge package such as "etcd" or "openjdk=21"."""
    folder = re.sub(r"[^\w.]+", "-", package)
    return installed(folder, partial(_install, package)) / "bin" / name


@cache
def java() -> Path:
    """A Java that is new enough for Kafka."""
    found = shutil.which("java")
    if found and _java_release(found) >= _OLDEST_JAVA:
        return Path(found)
    return conda_program("java", "openjdk=21")


def _java_release(path: str) -> int:
    """Its major version, or 0 for a stub such as the one macOS ships."""
    banner = subprocess.run([path, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(\d+)', banner)
    return int(version[1]) if version else 0


def _install(package: str, prefix: Path) -> None:
    if find_spec("rattler") is None:
        raise LocalError(
            f"{package} is not on PATH. Install it, or add placerd's [local] extra "
            "(pip install py-rattler), which fetches it without root."
        )
    announce(f"Installing {package} from conda-forge into {prefix} (once)")
    try:
        # A thread of its own, because the caller may be inside an event loop already.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, _solve_and_link(package, prefix)).result()
    except Exception as error:  # rattler's errors share no base class
        raise LocalError(
            f"cannot install {package} from conda-forge. The first start needs the network: "
            f"check the connection and any proxy, or put the program on PATH.\n{error}"
        ) from error


async def _solve_and_link(package: str, prefix: Path) -> None:
    import rattler

    downloads = cache_folder() / "conda"
    records = await rattler.solve(
        ["conda-forge"],
        [package],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, prefix, cache_dir=downloads / "packages", show_progress=sys.stderr.isatty()
    )
