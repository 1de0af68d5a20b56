"""The inverse Hessian on the span of a pivoted factor, with one curvature for all outputs."""

import numpy as np

from ..._runtime.limits import room_for
from ..._runtime.native import core
from ..._runtime.types import Array
from ...engines._protocol import Matrix
from ...linalg._cholesky import factor_in_place
from ...linalg._pivoted import PivotedFactor
from ...matrices._dense import columns_as_rows, inner
from ._point import Point

# A factor grows until the curvature that it misses is this share of the penalty's.
_MISSED_SHARE = 0.3
# A factor of n columns may have `_RANK_PER_ROOT * √n` rows, or `_USUAL_RANK` if that is more.
_USUAL_RANK, _RANK_PER_ROOT = 2000, 20
# It may take this share of the free memory, and `_LEAST_RANK` rows beyond that.
_MEMORY_SHARE = 0.3
_LEAST_RANK = 16
_SAMPLES_AT_ONCE = 3840
# A smaller ridge than this share of the Hessian's trace would be lost to rounding.
LEAST_RIDGE_SHARE = 1e-13


def factor_capacity(n: int) -> int:
    """The most rows for a factor of n columns."""
    wanted = min(max(_USUAL_RANK, _RANK_PER_ROOT * n**0.5), n)
    return int(min(wanted, _MEMORY_SHARE * room_for(8 * n * wanted) / (8 * n) + _LEAST_RANK))


class Hessian:
    """An approximate inverse of the Hessian, for given curvatures of the loss at the samples."""

    def __init__(self, K: Matrix, fit_intercept: bool) -> None:
        self.factor = PivotedFactor(K, factor_capacity(K.shape[0]), np.random.default_rng(0))
        self.fit_intercept, self.missed = fit_intercept, self.factor.rest.sum()

    def update(self, curvatures: Array, ridge: float) -> None:
        factor, typical = self.factor, curvatures.mean()
        while not factor.finished and typical * self.missed > _MISSED_SHARE * ridge:
            self.missed = factor.grow()
        factor.require_definite()
        rows, rank = factor.rows, factor.rank
        # The intercept is eliminated by centring the factor's rows.
        self.total = curvatures.sum()
        self.means = inner(curvatures[None] / self.total, rows) * self.fit_intercept
        small = np.zeros((rank, rank))
        space = np.empty((rank, min(len(curvatures), _SAMPLES_AT_ONCE)))
        for start in range(0, len(curvatures), _SAMPLES_AT_ONCE):
            part = slice(start, start + _SAMPLES_AT_ONCE)
            block = space[:, : len(curvatures[part])]
            core.scale_columns(rows[:, part], self.means[0], np.sqrt(curvatures[part]), block)
            core.multiply_add(1, block, block, small, True)
        ridge = max(ridge, LEAST_RIDGE_SHARE * typical * factor.diagonal.sum(), 1e-300)
        self.small, self.outside = factor_in_place(small, ridge), ridge + typical * self.missed
        self.triangle = columns_as_rows(rows, factor.pivots)

    def solve(self, gradient: Point) -> Point:
        rows, pivots = self.factor.rows, self.factor.pivots
        inside = inner(gradient.coef, rows)  # Coordinates in an orthonormal basis of the span.
        solved = self.small._solve_rows(inside - gradient.intercept * self.means)
        intercept = gradient.intercept / self.total - inner(solved, self.means)
        change = solved - inside / self.outside
        values = gradient.values / self.outside + inner(change, rows.T)
        core.solve_triangular(self.triangle, True, change)
        coef = gradient.coef / self.outside
        coef[:, pivots] += change
        return Point(coef, values, intercept)
