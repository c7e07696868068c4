"""A workload placement scheduler."""
