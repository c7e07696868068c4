"""The loop of a node's agent. docs/agents.md is its manual."""
