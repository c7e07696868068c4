"""Rules that bind workloads by name: what they mean together, and whether they can hold."""
