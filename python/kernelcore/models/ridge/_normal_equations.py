"""The normal equations of ridge regression on a few centres, summed over blocks of rows.

With ``K_mm = L Lᵀ``, the features ``L⁻¹ k(x)`` make the problem an ordinary ridge regression.
Summing the raw kernel values and whitening the sum would be twice as fast, but squares a condition
number that often exceeds 1e8. Nearly all of that comes from the first few pivots, so each block is
whitened by those alone, and the sum by the rest.
"""

from typing import Any

import numpy as np

from ..._runtime.limits import require_memory
from ..._runtime.native import core
from ..._runtime.progress import Report, silent
from ..._runtime.stored import aligned
from ..._runtime.types import FLOAT64, Array, Samples
from ...engines._protocol import Matrix
from ...linalg._pivoted import PivotedFactor
from ...matrices._dense import columns_as_rows, finite, lengths, row_dots
from ...matrices._sources import Source
from ...matrices._stored import StoredMatrix
from ...solvers._direct import solve_directly
from ...solvers._system import RegularisedSystem

_ROWS = 1920  # The equations are summed over blocks of this many rows.
_DISTORTION = 1e-6  # The largest expected relative error of the whitened equations.


class NormalEquations:
    def __init__(self, source: Source, centres: Samples, K: Matrix, penalty: float) -> None:
        """`K` is the centres' matrix, and `penalty` is alpha over the total weight of the rows.

        If the source has an origin, the coefficients are held to a sum of zero, so that the origin
        changes only the intercept. Its kernel then needs a constant term, or else the centres in
        use could lack the one that brings the sum to zero.
        """
        m = K.shape[0]
        require_memory(8 * m * (4 * m + _ROWS), f"A fit on {m:,} centres", "Lower n_components.")
        factor = PivotedFactor(K, m, np.random.default_rng(0)).complete()
        self.source, self.used, self.centres = source, factor.pivots, centres[factor.pivots]
        self.L = columns_as_rows(factor.rows, self.used)
        core.zero_upper(self.L)
        # After q pivots, the features' squared size is about the square of the trace left, over m.
        left = np.cumsum(row_dots(self.L.T, self.L.T)[::-1])[::-1]
        least = self.L.diagonal().min(initial=np.inf) ** 2
        errors = np.finfo(float).eps * (left / least) * (left / (m * penalty + least)) / m
        self.early = int(np.count_nonzero(errors > _DISTORTION))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(aligned(state))  # On one of Dask's workers.

    def sums(self, X: Samples, y: Array, weights: Array, report: Report = silent) -> Array:
        """The lower triangle of ``Zᵀ diag(weights) Z``, for Z = [features, 1, y]."""
        n, m = X.shape[0], len(self.L)
        total = np.zeros((m + 1 + y.shape[1],) * 2)
        space = np.empty((len(total), min(n, _ROWS)))
        for start in range(0, n, _ROWS):
            rows = slice(start, start + _ROWS)
            block = self.source.samples(X[rows], "X")
            Z = space[:, : block.shape[0]]
            self.source.cross_transposed(self.centres, block, FLOAT64).store(Z[:m])
            core.eliminate(self.L[:, : self.early], Z[:m])
            Z[m], Z[m + 1 :] = 1, y[rows].T
            if np.any(weights[rows] != 1):
                core.scale_columns(Z, np.zeros(len(Z)), np.sqrt(weights[rows], dtype=float), Z)
            core.multiply_add(1, Z, Z, total, True)
            report(start / n, f"{start:,} rows")
        return total

    def whitened(self, sums: Array) -> Array:
        """The whole matrix of `sums`, whitened by the late pivots too."""
        m, late = len(self.L), self.L[self.early :, self.early :]
        whole = np.empty_like(finite(sums))
        core.copy(sums.T, whole, False)
        core.copy(sums, whole, True)
        core.eliminate(late, whole[self.early : m])
        turned = np.empty_like(whole)
        core.copy(whole.T, turned, False)
        core.eliminate(late, turned[self.early : m])
        return turned

    def _normal(self) -> Array:
        """A unit row, to which the features' weights are orthogonal if the centres' sum to 0."""
        row = np.ones((1, len(self.L)))
        core.solve_triangular(self.L, False, row)
        return row / lengths(row)

    def solve(self, sums: Array, alphas: Array, fit_intercept: bool) -> tuple[Array, Array]:
        """Coefficients of the centres in `used`, as rows, and intercepts."""
        m, sums = len(self.L), self.whitened(sums)
        means = sums[m] / sums[m, m] * fit_intercept
        core.multiply_add(-1, means[:, None], sums[m, :, None].copy(), sums, False)
        equations, sides = sums[:m, :m], sums[m + 1 :, :m].copy()
        normal = self._normal() if self.source.origin is not None else np.empty((0, m))
        # This changes no solution that meets the constraint, and keeps the equations definite.
        core.multiply_add(equations.diagonal().max(initial=0), normal.T, normal.T, equations, False)
        A, coef = StoredMatrix(equations, symmetric=True), np.empty_like(sides)
        for alpha in np.unique(alphas) if m else ():
            group = alphas == alpha
            system = RegularisedSystem(A, alpha, np.ones(m), sides[group], terms=normal)
            coef[group] = solve_directly(system).coef
        intercept = means[m + 1 :] - np.einsum("ij,j->i", coef, means[:m])
        core.solve_triangular(self.L, True, coef)
        return coef, intercept
