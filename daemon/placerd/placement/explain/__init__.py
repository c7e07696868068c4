"""What would place a request that was rejected."""
