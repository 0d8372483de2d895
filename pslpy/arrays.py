"""Names for the array types that pass between stages. Kernels take their signatures from them."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

_WORTH_COMPACTING = 64

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Flags = NDArray[np.bool_]
Texts = NDArray[np.object_]

# A kernel must be told the number of dimensions, where it is not 1.
FloatTable = Annotated[Floats, 2]
IntTable = Annotated[Ints, 2]
# Contiguous, or one number that stands for all, as `compact` makes it.
Repeated = Annotated[Floats, 1, "strided"]


def compact(numbers: Floats) -> Repeated:
    """The same numbers, which take no memory if they are all equal."""
    if len(numbers) > _WORTH_COMPACTING and numbers.min() == numbers.max():
        return np.broadcast_to(numbers[0], len(numbers))
    return numbers


def is_repeated(array: np.ndarray) -> bool:
    return array.size > 1 and array.strides == (0,)


def pick(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`take`, which leaves a repeated number compact."""
    return np.broadcast_to(array[0], len(rows)) if is_repeated(array) else array.take(rows, axis=0)
