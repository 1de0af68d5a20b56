"""Regularised least squares on a symmetric matrix, solved directly.

With weights w, the coefficients a and the intercept b minimise
``Σ w_i (y_i - (K a)_i - b)² + alpha aᵀ K a``, so ``(K + diag(alpha / w)) a + b = y``. A free
intercept adds the condition ``Σ a_i = 0``. Targets and coefficients are rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._input.validation import contiguous
from .._runtime.lapack import eigh
from .._runtime.types import Array
from ..linalg._cholesky import factor_in_place, rounding_floors
from ..matrices._dense import inner, lengths, norms
from ..matrices._protocol import Matrix

# Among many targets, the residual is measured on this many: those that look worst on a sample of
# the second number of rows.
_MEASURED_TARGETS, _SAMPLED_ROWS = 32, 96
_ALL = slice(None)


@dataclass
class RegularisedSystem:
    K: Matrix
    alpha: float
    weights: Array  # Positive, in float64.
    targets: Array
    fit_intercept: bool
    advice: str = "Use fewer rows."  # For when the whole matrix does not fit in memory.

    @property
    def shift(self) -> Array:
        # A penalty that overflows the dtype means a coefficient of zero, and so does this one.
        return np.minimum(self.alpha / self.weights, np.finfo(self.K.dtype).max / 16)

    def mean(self, rows: Array) -> Array:
        return np.average(rows, axis=1, weights=self.weights)

    def solve_cholesky(self) -> tuple[Array, Array]:
        """Coefficients and intercepts, or a LinAlgError if the matrix is not positive definite."""
        lower, shift = self.K.dense(self.advice, mirror=False), self.shift
        factor = factor_in_place(lower, shift, rounding_floors(lower, shift))
        if not self.fit_intercept:
            return factor._solve_rows(self.targets), np.zeros(len(self.targets))
        means = self.mean(self.targets)
        solved = factor._solve_rows(np.vstack([self.targets - means[:, None], np.ones(len(lower))]))
        offsets = solved[:-1].sum(axis=1, dtype=float) / solved[-1].sum(dtype=float)
        return solved[:-1] - np.outer(offsets, solved[-1]), means + offsets

    def solve_least_squares(self) -> tuple[Array, Array]:
        """The solution of least norm, by an eigendecomposition. It takes any symmetric matrix."""
        n, dtype, noise = len(self.weights), self.K.dtype, 0.0
        root, targets = np.sqrt(self.weights), self.targets

        def scaled() -> Array:
            nonlocal noise
            matrix = self.K.scaled(root, self.advice)
            noise = n**0.5 * np.finfo(dtype).eps * float(np.linalg.norm(matrix))
            if self.fit_intercept:
                unit = root / np.linalg.norm(root)
                matrix -= np.outer(matrix @ unit, unit)
                matrix -= np.outer(unit, unit @ matrix)
            return matrix

        values, vectors = eigh(scaled, n, "Use a larger alpha.")
        if self.fit_intercept:
            targets = targets - self.mean(targets)[:, None]
        values += self.alpha
        inverse = np.divide(1, values, out=np.zeros_like(values), where=np.abs(values) > noise)
        coef = ((targets * root).astype(dtype) @ vectors * inverse) @ vectors.T * root
        if not self.fit_intercept:
            return coef, np.zeros(len(coef))
        return coef, self.mean(self.targets - self.K.multiply(coef))

    def residual(self, coef: Array, intercept: Array) -> float:
        """The largest ``‖y - b - (K + diag(alpha / w)) a‖ / ‖y‖`` among the targets.

        For all of many targets that would cost as much as the solve. So a sample of the rows shows
        which are the worst, and only those are measured on all rows.
        """
        n, sizes = self.K.shape[0], lengths(self.targets)

        def misses(targets: Any, rows: Any, products: Array) -> Array:
            fitted = products + self.shift[rows] * coef[targets][:, rows] + intercept[targets, None]
            return norms(self.targets[targets][:, rows] - fitted) / sizes[targets]

        worst: Any = _ALL
        if len(coef) > 2 * _MEASURED_TARGETS and n > 4 * _SAMPLED_ROWS:
            rows = np.arange(_SAMPLED_ROWS) * n // _SAMPLED_ROWS
            products = inner(contiguous(coef, self.K.dtype), self.K.rows(rows))
            worst = np.argsort(misses(_ALL, rows, products))[-_MEASURED_TARGETS:]
        return float(misses(worst, _ALL, self.K.multiply(coef[worst])).max())
