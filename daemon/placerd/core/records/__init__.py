"""The stored form of a cell's state."""
