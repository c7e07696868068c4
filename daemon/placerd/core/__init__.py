"""One pure step from inputs to changed records and outputs. No I/O, no clock."""

from placerd.core.cell import Cell

__all__ = ["Cell"]
