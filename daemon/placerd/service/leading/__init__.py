"""What the daemon does while it holds the lease."""
