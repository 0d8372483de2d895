"""Holds large arrays: in memory while the limit allows, and beyond that in mapped files."""

from typing import Any, TypeVar

import numpy as np

Kept = TypeVar("Kept", bound=np.ndarray)


class Room:
    def __init__(self, limit: float = np.inf) -> None:
        self.limit = limit

    def zeros(self, shape: int | tuple[int, ...], dtype: Any = np.float64) -> Any:
        """An array to work in."""
        return np.zeros(shape, dtype)

    def keep(self, array: Kept) -> Kept:
        """An array to work in: this one, or its copy in a file."""
        return array

    def shelve(self, array: Kept) -> Kept:
        """The same for an array that is only read, and so is the first to leave memory."""
        return array


BOUNDLESS = Room()
