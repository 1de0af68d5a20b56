"""Gram matrices."""

from typing import Any

import numpy as np

from .._blocks import is_dask, row_blocks
from .._types import Array, DType, Points
from ._base import Kernel
from ._dot import Linear
from ._names import by_name
from ._output import refuse_overlap
from ._plan import both

_NUMERIC = Linear()  # Every named kernel takes the points that this one takes.


def select(
    X: Any, Y: Any, kernel: Any, params: dict[str, Any], name: str = "X"
) -> tuple[Kernel, Points, Points, DType]:
    """The kernel that a public call names, with its validated points and their dtype."""
    if isinstance(kernel, str):
        X, Y, dtype = _NUMERIC._pair(X, Y, name)
        return by_name(kernel, X.shape[1], params), X, Y, dtype
    if not isinstance(kernel, Kernel):
        raise TypeError(
            f"kernel must be a name or a kernel such as RBF(), not {kernel!r}. "
            "Wrap a function in CustomKernel."
        )
    if params:
        raise TypeError(
            f"Parameters ({', '.join(params)}) go with a kernel's name. {kernel!r} has its own."
        )
    return kernel, *kernel._pair(X, Y, name)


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
    if isinstance(Y, (str, Kernel)):
        raise TypeError(f"Y must hold samples. To choose a kernel, write kernel={Y!r}.")
    if is_dask(X) or is_dask(Y):
        return _lazy(X, X if Y is None else Y, kernel, out, params)
    if out is not None:
        refuse_overlap(out, X=X, Y=Y)
    kernel, X, Y, dtype = select(X, Y, kernel, params)
    return kernel._gram(X, Y, dtype, out)
