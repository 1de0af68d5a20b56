"""Gram matrices."""

from typing import Any

import numpy as np

from .._input.blocks import row_blocks
from .._input.forms import is_dask
from .._input.output import refuse_overlap
from .._input.samples import both
from .._runtime.types import Array
from ..kernels._base import Kernel
from ..kernels._lowering import evaluate
from ..kernels._names import select, select_formula


def _lazy(X: Any, Y: Any, kernel: Any, out: Any, params: dict[str, Any]) -> Any:
    from ._lazy import lazy_gram

    if out is not None:
        raise TypeError("out does not go with Dask arrays. Store the lazy result instead.")
    X, Y = both(row_blocks, X, Y)
    empty = (np.empty((0, array.shape[1]), array.dtype) for array in (X, Y))
    kernel, _, _, dtype = select(next(empty), next(empty), kernel, params)
    return lazy_gram(X, Y, kernel, dtype)


def gram(
    X: Any, Y: Any = None, kernel: str | Kernel = "rbf", *, out: Array | None = None, **params: Any
) -> Array:
    """The matrix of ``kernel(X[i], Y[j])``.

    Args:
        X: Samples by features, dense or sparse.
        Y: Other samples. Without them the result is exactly symmetric, and half is computed.
        kernel: A kernel, or one of scikit-learn's names for one.
        out: A C-contiguous array or memmap to fill, of the result's shape and dtype.
        **params: The parameters of a named kernel, as in scikit-learn.

    Returns:
        A float32 matrix if the inputs are float32, and a float64 one otherwise. If either is a
        Dask array it is lazy, with a block for each pair of their blocks of rows.
    """
    if type(Y) is not np.ndarray and isinstance(Y, (str, Kernel)):
        raise TypeError(f"Y must hold samples. To choose a kernel, write kernel={Y!r}.")
    if is_dask(X) or is_dask(Y):
        return _lazy(X, X if Y is None else Y, kernel, out, params)
    if out is not None:
        refuse_overlap(out, X=X, Y=Y)
    return evaluate(*select_formula(X, Y, kernel, params), out)
