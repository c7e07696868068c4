"""An operator's commands. docs/commands.md is their manual."""
