"""One pure step from inputs to changed records and outputs. No I/O, no clock."""
