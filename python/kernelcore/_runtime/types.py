"""Names for the types that cross modules."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
DType: TypeAlias = np.dtype[Any]
# Validated samples, one to a row: see _input/samples.py.
Samples: TypeAlias = Any
# An array of CuPy's, which is optional.
GpuArray: TypeAlias = Any

FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
