"""Plays many seeded stories, and shows a short form of one that fails."""
