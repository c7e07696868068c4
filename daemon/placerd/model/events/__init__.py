"""Everything that can be sent to a cell. A class with a `TYPE` is in the catalogue."""
