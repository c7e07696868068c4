"""Answers and outputs, laid out for people."""
