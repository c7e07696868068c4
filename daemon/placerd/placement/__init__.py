"""Choosing nodes: the checks, the ranking, plans of moves, and their explanations."""
