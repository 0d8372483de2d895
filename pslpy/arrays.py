"""Names for the array types that pass between stages. Kernels take their signatures from them."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Flags = NDArray[np.bool_]
Texts = NDArray[np.object_]

# A kernel must be told the number of dimensions, where it is not 1.
FloatTable = Annotated[Floats, 2]
IntTable = Annotated[Ints, 2]
