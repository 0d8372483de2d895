"""Hints to the processor. They do nothing in Python; the compiler gives them their meaning."""

import numpy as np


def prefetch(vector: np.ndarray, index: np.integer) -> None:
    """Begin to fetch `vector[index]` into the cache."""
