"""Telling each node what to run, and for how long that is safe."""
