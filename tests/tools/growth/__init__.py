"""`make growth`: what each kind of event costs at its usual size, and at ten times that."""
