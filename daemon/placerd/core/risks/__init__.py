"""Risks: what could go wrong, published once when it starts and once when it ends."""
