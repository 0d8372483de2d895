"""Buying only the evidence that is worth its cost."""
