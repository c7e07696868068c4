"""The contract as types: events, quantities and policy."""
