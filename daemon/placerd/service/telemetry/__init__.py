"""Logs, metrics and the daemon's status."""
