"""`placerd agent`: reports this machine to a cell, and runs its replicas as programs."""
