"""`python -m placerd`."""

from placerd.cli import main

main()
