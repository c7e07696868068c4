"""Runs Biome, which lints and formats the console: python -m tests.support.biome ARGUMENTS."""

import os
import sys

from placerd.local.programs import conda_program

if __name__ == "__main__":
    # Never the one on PATH, since each release formats a little differently.
    biome = conda_program("biome", "biome=2.4.10")
    os.execv(biome, [biome, *sys.argv[1:]])
