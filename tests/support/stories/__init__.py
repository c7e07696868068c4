"""Seeded histories of a small fleet, played through the engine and judged as they go."""
