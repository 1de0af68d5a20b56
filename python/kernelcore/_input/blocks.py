"""Samples that are read a block of rows at a time: Dask arrays and memmaps."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import wraps
from typing import Any

import numpy as np

from .._runtime.types import Array
from .._runtime.warn import quiet
from .forms import is_dask
from .validation import check_matrix_shape

_BLOCK_ENTRIES = 1 << 22


def is_memmap(value: Any) -> bool:
    return isinstance(value, np.memmap) and value.ndim == 2 and value.size > _BLOCK_ENTRIES


def row_blocks(value: Any, name: str) -> Any:
    """A Dask array whose blocks hold whole rows, and whose shape is known."""
    import dask.array as da

    array = value if is_dask(value) else da.from_array(np.asarray(value))
    check_matrix_shape(array.shape, name)
    if np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()
    return array.rechunk({1: -1})


def row_slices(X: Array) -> Iterator[slice]:
    """Pieces of a matrix. NumPy is done with one so soon that Ctrl-C is heard between them."""
    step = max(1, _BLOCK_ENTRIES // max(1, X.shape[1]))
    return (slice(start, start + step) for start in range(0, len(X), step))


def _call(block: Array, model: Any, method: str) -> Array:
    return np.asarray(getattr(model, method)(block))


def blockwise(method: Callable[[Any, Any], Array]) -> Callable[[Any, Any], Any]:
    """Makes a model's method lazy on a Dask array, and read a large memmap in pieces."""

    @quiet
    @wraps(method)
    def mapped(self: Any, X: Any) -> Any:
        if is_memmap(X):
            return np.concatenate([method(self, X[rows]) for rows in row_slices(X)])
        if not is_dask(X):
            return method(self, X)
        import dask

        X = row_blocks(X, "X")
        empty = method(self, np.empty((0, X.shape[1]), X.dtype))
        model = dask.delayed(copy(self), traverse=False)  # A later fit must not reach the graph.
        layout = {"drop_axis": 1} if empty.ndim == 1 else {"chunks": (X.chunks[0], empty.shape[1:])}
        return X.map_blocks(_call, model, method.__name__, meta=empty, **layout)

    return mapped


def tree_sum(parts: list[Any]) -> Any:
    """The sum of delayed values, added in a fixed order, four at a time."""
    import dask

    while len(parts) > 1:
        parts = [dask.delayed(sum)(parts[i : i + 4]) for i in range(0, len(parts), 4)]
    return parts[0].compute()
