"""Runs conda-forge's build of the image's Python: python -m tests.live.deploy.python ARGUMENTS."""

import os
import re
import sys

from placerd.local.programs import conda_program
from tests.live.deploy.files import instructions

if __name__ == "__main__":
    [[base]] = instructions("ARG")
    [version] = re.findall(r"python:([\d.]+)", base)
    python = conda_program("python", f"python={version}", "python-gil")  # not the free-threaded one
    os.execv(python, [python, *sys.argv[1:]])
