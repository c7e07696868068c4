"""Judging and ranking every node for one replica."""
