"""Choosing nodes: the fleet table, the checks, the ranking and the account of each choice."""
