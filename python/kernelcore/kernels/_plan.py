"""Plans: how a kernel describes its matrix on two sets of points to the core.

A plan is one of these tuples. All of its values have one float dtype.

``(profile, X, Y, weights, parameters, settings)``
    A profile of ``cpp/kernels/profiles.h``. Differences are multiplied by `weights`, a float or
    one for each feature. Sparse points are the three arrays of their CSR form. A seventh entry
    asks for a derivative: see `_gradient.py`.
``("sum", plan, ...)``, ``("product", plan, ...)``, ``("constant", value)``
    Entry by entry.
``("tanimoto", dot_plan, x_norms, y_norms)``
    The Tanimoto ratio, given squared norms.
``("stored", K)``, ``("stored", K, indices)``
    A matrix in memory, or some of its rows and the same columns.
``("callback", block, diagonal)``
    Python functions: ``block(row_indices, column_slice)`` and ``diagonal(column_slice)``.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._types import Array, Points
from ._points import as_sparse, is_sparse

Plan: TypeAlias = tuple[Any, ...]


def both(transform: Callable[[Points, str], Any], X: Points, Y: Points) -> tuple[Any, Any]:
    """Apply ``transform(points, name)`` to each, and only once if they are one object."""
    first = transform(X, "X")
    return first, first if Y is X else transform(Y, "Y")


def _compressed(points: Points, name: str) -> tuple[Array, ...]:
    rows = points if is_sparse(points) else as_sparse(points, name)
    indices = (np.require(array, np.intp, ["A"]) for array in (rows.indptr, rows.indices))
    return *indices, np.require(rows.data, requirements=["A"])


def formula(
    profile: str,
    X: Points,
    Y: Points,
    weights: float | Array = 1.0,
    parameters: Sequence[float] = (),
    settings: Sequence[float] = (),
) -> Plan:
    if not (isinstance(X, np.ndarray) and isinstance(Y, np.ndarray)):
        X, Y = both(_compressed, X, Y)
    return profile, X, Y, weights, parameters, settings
