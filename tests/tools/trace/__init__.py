"""Sends a cluster trace through Kafka, the daemon and Redis, and audits what comes back."""
