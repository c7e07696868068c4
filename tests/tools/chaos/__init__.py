"""Faults under load, on real processes. docs/guarantees.md describes the method."""
