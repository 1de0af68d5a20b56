"""A float32 Cholesky factor as a preconditioner: half the time and memory of the float64 one.

Its rounding errors are a share of the diagonal, and would drown a small penalty. So some pivots may
be eliminated in float64 first. Those of a short pivoted factor take most of a smooth kernel's
diagonal with them, and only what they leave is rounded.
"""

from contextlib import suppress

import numpy as np

from .._runtime.limits import allocate
from .._runtime.native import core
from .._runtime.types import FLOAT32, Array
from ..engines._protocol import Matrix, rows_of
from ..engines.cpu._tiled import store_single
from ..linalg._cg import Operator
from ..linalg._cholesky import factor_in_place
from ..matrices._dense import columns_as_rows, inner, lengths, row_dots


def single_noise(rows: int) -> float:
    """The share of the diagonal that a shift needs to outweigh the factor's rounding errors."""
    return float(np.finfo(FLOAT32).eps * (8 + rows**0.5))


def _rounded(K: Matrix, diagonal: Array, shift: Array, less: Array | None = None) -> Operator:
    """For ``K - less lessᵀ``, whose diagonal is given."""
    size = max(diagonal.max(), shift.min())
    lower = allocate(*K.shape, FLOAT32, "Cholesky factor", "Fit on fewer rows.")
    for margin in (1, 30):  # The shift changes the number of steps, and not the solution.
        store_single(K, 1 / size, lower, less)
        least = margin * single_noise(len(lower)) * (size if less is None else diagonal) / size
        with suppress(np.linalg.LinAlgError):
            factor = factor_in_place(lower, np.clip(shift / size, least, 1e30))
            break
    else:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")

    def solve(residuals: Array) -> Array:
        norms = lengths(residuals)[:, None]
        return factor._solve_rows(residuals / norms) * (norms / size)

    return solve


def single_precision(K: Matrix, diagonal: Array, shift: Array, pivots: Array) -> Operator:
    """The approximate inverse of ``K + diag(shift)``. There need not be any `pivots`."""
    if not len(pivots):
        return _rounded(K, diagonal, shift)
    others = np.setdiff1d(np.arange(len(shift)), pivots, assume_unique=True)
    rows = rows_of(K, pivots)
    corner = factor_in_place(columns_as_rows(rows, pivots), shift[pivots]).L
    below = columns_as_rows(rows, others)  # It becomes the factor's columns below that corner.
    del rows
    core.solve_triangular(corner, False, below)
    rest = np.maximum(diagonal[others] - row_dots(below, below), 0)
    solve_others = _rounded(K.subset(others), rest, shift[others], less=below)

    def solve(residuals: Array) -> Array:
        head, solved = residuals.take(pivots, axis=1), np.empty(residuals.shape)
        core.solve_triangular(corner, False, head)
        tail = solve_others(residuals.take(others, axis=1) - inner(head, below))
        core.multiply_add(-1, tail, below.T, head, False)
        core.solve_triangular(corner, True, head)
        solved[:, pivots], solved[:, others] = head, tail
        return solved

    return solve
