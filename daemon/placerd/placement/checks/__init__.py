"""The checks that a node must pass."""
