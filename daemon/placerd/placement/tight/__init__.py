"""The `tight` strategy: the node and cards on which a replica strands the least GPU."""
