"""Randomized greedy search for 0/1 answers, with moves that are scored incrementally."""
