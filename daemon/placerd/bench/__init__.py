"""Benchmarks from request topic to decision topic, on real servers, audited as they run."""
