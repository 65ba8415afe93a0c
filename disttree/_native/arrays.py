"""Arrays by their dtype. A docstring or a field's comment gives the shape."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
UInt8s = NDArray[np.uint8]
UInt32s = NDArray[np.uint32]
UInt64s = NDArray[np.uint64]
Ints = NDArray[np.integer[Any]]  # a kernel is compiled for each width that it is given
Numbers = NDArray[np.number[Any]]  # and for each kind of number
Objects = NDArray[np.object_]  # Python's exact numbers, which no kernel takes
Array = NDArray[Any]  # where the dtype follows the user's data
