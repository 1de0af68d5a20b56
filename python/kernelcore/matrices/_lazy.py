"""Gram matrices of Dask arrays."""

from copy import deepcopy
from typing import Any

import dask.array as da
import numpy as np

from .._runtime.types import Array
from ..kernels._base import Kernel


def _block(X: Array, Y: Array, i: Array, j: Array, kernel: Kernel, symmetric: bool) -> Array:
    if not symmetric or i > j:
        return kernel(X, Y)
    return kernel(X) if i == j else kernel(Y, X).T  # The same bits as the mirror block.


def lazy_gram(X: Any, Y: Any, kernel: Kernel, dtype: Any) -> Any:
    symmetric = Y is X
    i, j = (da.arange(array.numblocks[0], chunks=1) for array in (X, Y))
    return da.blockwise(
        _block,
        "ij",
        *(X, "ik", Y, "jl", i, "i", j, "j"),
        kernel=deepcopy(kernel),
        symmetric=symmetric,
        concatenate=True,
        align_arrays=False,
        adjust_chunks={"i": X.chunks[0], "j": Y.chunks[0]},
        meta=np.empty((0, 0), dtype),
    )
