"""Names for the array types that pass between the layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
#: A validated X: a float32 or float64 ndarray, or a CSR array in canonical form.
Features: TypeAlias = Any

EPSILON = float(np.finfo(np.float64).eps)
