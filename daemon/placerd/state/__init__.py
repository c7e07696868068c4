"""What a cell holds: nodes, workloads and settings, with their indexes and the undo log."""
