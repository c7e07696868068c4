"""The exact copy of a cell's state in its `state` topic. docs/architecture.md has the reasons."""
