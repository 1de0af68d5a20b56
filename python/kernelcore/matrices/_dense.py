"""Products on the native threads. Unlike BLAS they stop on Ctrl-C and give the same bits always."""

import numpy as np

from .._runtime.native import core
from .._runtime.types import Array


def inner(a: Array, b: Array) -> Array:
    """``a @ b.T``. Each is a matrix or the transpose of one, and they share a dtype."""
    out = np.zeros((len(a), len(b)), a.dtype)
    core.multiply_add(1, a, b, out, False)
    return out


def finite(values: Array) -> Array:
    if not core.is_finite(values, False):
        raise ValueError(f"The result overflows {values.dtype}. Scale the features and the target.")
    return values


def row_dots(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->i", a, b)


def row_norms(a: Array) -> Array:
    return np.sqrt(row_dots(a, a))


def lengths(rows: Array) -> Array:
    """Norms to divide by: free of overflow, and 1 for a row of zeros."""
    norms = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=float))
    extreme = ~((norms > 1e-140) & (norms < 1e140))
    norms[extreme] = np.hypot.reduce(rows[extreme], axis=1, dtype=float, initial=0)
    return np.where(norms > 0, norms, 1)
