"""Points: samples as kernels take them.

Numeric points are a finite, C-ordered float matrix, or a canonical CSR array of floats. For kernels
written in Python they may instead be any array whose first axis counts the samples.
"""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from .._native import core
from .._types import FLOAT32, FLOAT64, Array, DType, Points
from .._validation import as_matrix, as_real, check_matrix_shape, float_type


def is_sparse(value: Any) -> bool:
    return hasattr(value, "tocsr")


def is_numeric(points: Points) -> bool:
    return points.ndim == 2 and points.dtype in (FLOAT64, FLOAT32)


def as_sparse(value: Any, name: str) -> Points:
    from scipy.sparse import csr_array

    check_matrix_shape(value.shape, name)
    matrix = csr_array(value, copy=True)
    matrix.check_format()
    matrix.sum_duplicates()
    with np.errstate(over="ignore"):
        matrix.data = as_real(matrix.data, name).astype(float_type(matrix.dtype), copy=False)
    if not core.is_finite(matrix.data, False):
        first = np.argmin(np.isfinite(matrix.data))
        row = np.searchsorted(matrix.indptr, first, "right") - 1
        what = "NaN" if np.isnan(matrix.data[first]) else "an infinite value"
        raise ValueError(
            f"{name} has {what} at row {row}, column {matrix.indices[first]}. Drop or impute it."
        )
    matrix.eliminate_zeros()
    return matrix


def as_numeric(value: Any, name: str) -> Points:
    if core.is_clean(value):
        return value
    return as_sparse(value, name) if is_sparse(value) else as_matrix(value, name)


def _objects(items: Iterable[Any]) -> Array:
    return np.fromiter(items, object)


def as_anything(value: Any, name: str) -> Points:
    """Numeric points if `value` is a table of numbers, and otherwise its samples as they are."""
    if is_sparse(value):
        return as_sparse(value, name)
    if hasattr(value, "__array__"):
        array = np.asarray(value)
    elif isinstance(value, str | bytes | Mapping) or not hasattr(value, "__getitem__"):
        array = np.empty(())
    else:
        array = _objects(value)
        rows = all(isinstance(row, list | tuple) or getattr(row, "ndim", 0) == 1 for row in array)
        if rows and len({len(row) for row in array}) == 1 and len(array[0]):
            cells = _objects(cell for row in array for cell in row)
            if all(isinstance(cell, Real | np.bool_) for cell in cells):
                return as_matrix(value, name)
    if array.ndim == 0:
        raise TypeError(f"{name} must be a sequence of samples, not a {type(value).__name__}.")
    if array.ndim == 2 and (
        array.dtype.kind in "biuf" or all(isinstance(cell, Real | np.bool_) for cell in array.flat)
    ):
        return as_matrix(value, name)
    return array


def common_type(*points: Points) -> DType:
    return FLOAT32 if all(part.dtype == FLOAT32 for part in points) else FLOAT64


def cast(points: Points, dtype: DType) -> Points:
    """Numeric points in this dtype, aligned as the core needs them even if they were unpickled."""
    if is_sparse(points):
        return points.astype(dtype, copy=False)
    return np.require(points, dtype, ["C", "A"]) if points.dtype.kind == "f" else points


def protected(points: Points) -> Points:
    """The same points, safe to hand to a user's function."""
    if is_sparse(points):
        return points.copy()
    view = points.view()
    view.flags.writeable = False
    return view


def concatenate(parts: Sequence[Points]) -> Points:
    if any(map(is_sparse, parts)):
        from scipy.sparse import csr_array, vstack

        return as_sparse(vstack([csr_array(part) for part in parts]), "X")
    if len({part.shape[1:] for part in parts}) > 1:
        return _objects(sample for part in parts for sample in part)
    return np.concatenate(parts)


def entries(points: Points) -> Array:
    """The stored numbers of numeric points."""
    return points.data if is_sparse(points) else points


def largest_in_rows(points: Points) -> Array:
    largest = abs(points).max(axis=1)
    return largest.toarray().ravel() if is_sparse(points) else largest


def squared_norms(points: Points) -> Array:
    """Of the rows, in float64."""
    if not is_sparse(points):
        return np.einsum("ij,ij->i", points, points, dtype=float)
    rows = np.repeat(np.arange(points.shape[0]), np.diff(points.indptr))
    return np.bincount(rows, np.square(points.data, dtype=float), points.shape[0])


def divide_rows(points: Points, divisors: Array) -> Points:
    """Each row over its divisor. A divisor of zero leaves its row as it is."""
    divisors = np.where(divisors > 0, divisors, 1).astype(points.dtype)
    if not is_sparse(points):
        return points / divisors[:, None]
    points = points.copy()
    points.data /= np.repeat(divisors, np.diff(points.indptr))
    return points
