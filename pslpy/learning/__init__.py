"""Weights from truth. Every learner re-weights one ground program."""
