"""Approximate inverses of ``K + diag(shift)``, in float64."""

import numpy as np

from .._runtime.native import core
from .._runtime.types import FLOAT32, Array
from ..engines.cpu._vecchia import Regressions
from ..linalg._cg import Operator
from ..linalg._cholesky import factor_in_place
from ..matrices._dense import inner

# Rows whose squares add up to at most this multiple of the shift are multiplied in float32. Its
# rounding errors then come to about a hundredth of the shift.
_MOST_SINGLE_SQUARES = 1e5
# With fewer such rows, rounding them takes as long as it saves.
_LEAST_SINGLE_ROWS = 300
_COLUMNS_AT_ONCE = 3072


def _products_of_rows(rows: Array, unit: float) -> Array:
    """The lower triangle of ``unit rows rowsᵀ``, to well within 1.

    The rows of a pivoted factor shrink fast, so that few of them need float64.
    """
    rank, n = rows.shape
    out = np.zeros((rank, rank))
    head = rank  # The leading rows, which stay in float64.
    if rank >= _LEAST_SINGLE_ROWS:
        trailing_squares = unit * np.cumsum(core.row_squares(rows)[::-1])
        head -= int(np.count_nonzero(trailing_squares <= _MOST_SINGLE_SQUARES))
    if rank - head < _LEAST_SINGLE_ROWS:
        core.multiply_add(unit, rows, rows, out, True)
        return out
    core.multiply_add(unit, rows, rows[:head], out[:, :head], False)
    space = np.empty((rank - head, min(n, _COLUMNS_AT_ONCE)), FLOAT32)
    for start in range(0, n, _COLUMNS_AT_ONCE):
        part = rows[head:, start : start + _COLUMNS_AT_ONCE]
        rounded, sums = space[:, : part.shape[1]], np.zeros((rank - head,) * 2, FLOAT32)
        core.copy_single(unit**0.5, part, rounded)
        core.multiply_add(1, rounded, rounded, sums, True)
        core.add_lower(sums, out[head:, head:])
    return out


def low_rank(rows: Array, shift: Array) -> Operator:
    """The inverse of ``rowsᵀ rows + diag(shift)``, by Woodbury's identity. It overwrites `rows`."""
    scale = shift**-0.5
    if np.ptp(scale) > 0:
        rows *= scale
        unit = 1.0
    else:
        unit = scale[0] ** 2
    factor = factor_in_place(_products_of_rows(rows, unit), 1.0)

    def solve(residuals: Array) -> Array:
        scaled = residuals * scale
        core.multiply_add(-unit, factor._solve_rows(inner(scaled, rows)), rows.T, scaled, False)
        return scaled * scale

    return solve


def sparse_inverse(regressions: Regressions) -> Operator:
    """By Vecchia's factor, from the regression of each point on its neighbours."""
    rows, neighbours = regressions.pattern.rows, regressions.pattern.neighbours
    factor = rows, neighbours, regressions.coefficients, regressions.variances
    sums = np.empty((core.precision_pieces(neighbours.shape[1]), len(rows)))  # For every step.

    def solve(residuals: Array) -> Array:
        solved = np.empty(residuals.shape)
        core.multiply_by_precision(*factor, np.ascontiguousarray(residuals), sums, solved)
        return solved

    return solve
