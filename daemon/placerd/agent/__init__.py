"""`placerd agent`: reports this machine to a cell."""
