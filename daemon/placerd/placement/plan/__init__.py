"""Changing where replicas are: requests, moves and rebalances."""
