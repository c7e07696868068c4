"""Programs from PATH or else, without root, from the distribution's own packages."""

import shlex
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from xml.sax.saxutils import escape

from placerd.local.cache import installed, progress
from placerd.local.errors import LocalError
from placerd.local.programs import conda_program

_ON_CONDA_FORGE = {"prometheus"}
_TEMPLATES = "/usr/share/prometheus/alertmanager"


def debian_program(name, package):
    """The program `name` from PATH, or else from Debian's `package`, without its dependencies."""
    if found := shutil.which(name):
        return Path(found)
    if shutil.which("apt-get"):
        return installed(f"apt-{package}", partial(_unpack, package)) / "usr/bin" / name
    if package in _ON_CONDA_FORGE:
        return conda_program(name, package)
    raise LocalError(f"{name} is needed, and there is no apt to fetch it. Put it on PATH.")


def chromium():
    """Chromium from PATH, or else Debian's, with a font and the libraries that the system lacks."""
    if found := shutil.which("chromium"):
        return Path(found)
    if not shutil.which("apt-get"):
        raise LocalError("chromium is needed, and there is no apt to fetch it. Put it on PATH.")
    return installed("apt-chromium", _unpack_chromium) / "chromium"


def _unpack_chromium(root):
    install = ["install", "--download-only", "--no-install-recommends", "--yes", "chromium"]
    _fetch("chromium", root, install, ["download", "fonts-inter", "fonts-dejavu-core"])
    program = root / "usr/lib/chromium/chromium"
    if not program.exists():  # Ubuntu's package only points at a snap
        raise LocalError("apt has no real chromium package here. Install it, and put it on PATH.")
    fonts = root / "fonts.conf"
    fonts.write_text(
        f"<fontconfig><dir>{escape(str(root))}/usr/share/fonts</dir>"
        f"<cachedir>{escape(str(root))}/font-cache</cachedir></fontconfig>"
    )
    libraries = ":".join(sorted({str(each.parent) for each in root.rglob("*.so*")}))
    (root / "chromium").write_text(
        f"#!/bin/sh\nexport LD_LIBRARY_PATH={shlex.quote(libraries)}\n"
        f'export FONTCONFIG_FILE={shlex.quote(str(fonts))}\nexec {shlex.quote(str(program))} "$@"\n'
    )
    (root / "chromium").chmod(0o755)


def _fetch(package, folder, *downloads):
    """Run each of apt's `downloads`, and unpack all that they bring."""
    with progress(f"Fetching {package} with apt"), tempfile.TemporaryDirectory() as scratch:
        # The system's lists may be empty or stale, and only root can update them.
        Path(scratch, "lists/partial").mkdir(parents=True)
        Path(scratch, "archives/partial").mkdir(parents=True)
        apt = ["apt-get", f"-oDir::State::Lists={scratch}/lists", f"-oDir::Cache={scratch}"]
        for arguments in (["update"], *downloads):
            _run(package, scratch, *apt, "-oDebug::NoLocking=true", *arguments)
        for archive in Path(scratch).rglob("*.deb"):
            _run(package, scratch, "dpkg-deb", "--extract", archive, folder)


def _unpack(package, folder):
    _fetch(package, folder, ["download", package])
    if package == "prometheus-alertmanager":
        for program in list((folder / "usr/bin").iterdir()):
            _relocate(program, folder)


def _relocate(program, root):
    """Debian compiles in the path of Alertmanager's templates, and no flag changes it.

    A new path must have the same length, so it names a descriptor that a wrapper opens.
    """
    descriptor = "/proc/self/fd/9".ljust(len(_TEMPLATES), "/")
    binary = program.rename(program.with_suffix(".bin"))
    binary.write_bytes(binary.read_bytes().replace(_TEMPLATES.encode(), descriptor.encode()))
    templates = shlex.quote(f"{root}{_TEMPLATES}")
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(str(binary))} "$@" 9<{templates}\n')
    program.chmod(0o755)


def _run(package, folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise LocalError(
            f"cannot fetch {package} with apt. The first run needs the network: check the "
            f"connection and apt's sources, or put its programs on PATH.\n{done.stderr}"
        )
