"""Products on the native threads. Unlike BLAS they stop on Ctrl-C and give the same bits always."""

import numpy as np

from .._runtime.errors import Infeasible
from .._runtime.native import core
from .._runtime.types import Array

# Between these, the squares that make up a norm neither underflow nor overflow.
_SMALLEST_NORM, _LARGEST_NORM = 1e-140, 1e140


def inner(a: Array, b: Array) -> Array:
    """``a @ b.T``. Each is a matrix or the transpose of one, and they share a dtype."""
    out = np.zeros((len(a), len(b)), a.dtype)
    core.multiply_add(1, a, b, out, False)
    return out


def transposed(a: Array) -> Array:
    """``a.T`` in C order. It is a view if `a` is one row or one column."""
    if 1 in a.shape:
        return a.reshape(a.shape[::-1])
    out = np.empty(a.shape[::-1], a.dtype)
    core.copy(a.T, out, False)
    return out


def columns_as_rows(a: Array, indices: Array) -> Array:
    """``a[:, indices].T`` in a new array. The rows of `a` are contiguous."""
    out = np.empty((len(indices), len(a)), a.dtype)
    core.gather_columns(a, indices, out)
    return out


def square_part(a: Array, indices: Array) -> Array:
    """Those rows, and the same columns."""
    return columns_as_rows(columns_as_rows(a, indices), indices)


def finite(values: Array) -> Array:
    if not core.is_finite(values, False):
        raise Infeasible(f"The result overflows {values.dtype}. Scale the features and the target.")
    return values


def row_dots(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->i", a, b)


def weighted_squares(rows: Array, weights: Array) -> Array:
    return np.einsum("ij,ij,j->i", rows, rows, weights)


def row_norms(a: Array) -> Array:
    return np.sqrt(row_dots(a, a))


def row_exponents(rows: Array) -> Array:
    """A column of the powers of two that the rows' largest entries are just below."""
    return np.frexp(np.abs(rows).max(axis=1, keepdims=True))[1]


def norms(rows: Array) -> Array:
    """The Euclidean norm of each row, in float64 and free of overflow and underflow."""
    sizes = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=float))
    if not _SMALLEST_NORM < sizes.min(initial=1) <= sizes.max(initial=1) < _LARGEST_NORM:
        extreme = ~((sizes > _SMALLEST_NORM) & (sizes < _LARGEST_NORM))
        sizes[extreme] = np.hypot.reduce(rows[extreme], axis=1, dtype=float, initial=0)
    return sizes


def lengths(rows: Array) -> Array:
    """Norms to divide by: 1 for a row of zeros."""
    sizes = norms(rows)
    return np.where(sizes > 0, sizes, 1)
