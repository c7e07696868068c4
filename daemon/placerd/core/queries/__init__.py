"""Answers to read-only questions."""
