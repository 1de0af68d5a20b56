"""Regularised least squares on a symmetric matrix.

With weights w, the coefficients a of the samples and c of the terms P minimise
``Σ w_i (y - K a - P c)_i² + alpha aᵀ K a``. So ``(K + D) a + P c = y`` and ``Pᵀ a = 0``, where D is
the diagonal matrix of ``alpha / w``. Targets, terms and coefficients are rows.
"""

from dataclasses import dataclass, field

import numpy as np

from .._input.validation import contiguous
from .._runtime.types import Array
from ..engines._protocol import Matrix, rows_of
from ..matrices._dense import inner, lengths, norms
from ._polynomial import less_terms

# Among many targets, the residual is measured on this many: those that look worst on a sample of
# the second number of rows.
_MEASURED_TARGETS, _SAMPLED_ROWS = 32, 96
_ALL = slice(None)


@dataclass
class Solution:
    method: str  # "cholesky", "cg" or "lstsq".
    coef: Array
    trend: Array  # The coefficients of the terms.
    residual: float = np.nan  # As `RegularisedSystem.residual`, once it has been measured.
    converged: bool = True  # To the tolerance, or to the rounding error of a direct solve.
    # Of a float32 system's coefficients once they are rounded, if the solver has measured it.
    rounded_residual: float | None = None


@dataclass
class RegularisedSystem:
    K: Matrix
    alpha: float
    weights: Array  # Positive, in float64.
    targets: Array
    terms: Array  # In float64, and far from dependent. There may be none.
    shift: Array = field(init=False)  # The diagonal of D.

    def __post_init__(self) -> None:
        self.shift = self.alpha / self.weights
        # A penalty that overflows the dtype means a coefficient of zero, and so does this one.
        np.minimum(self.shift, np.finfo(self.K.dtype).max / 16, out=self.shift)

    def residual(self, coef: Array, trend: Array) -> float:
        """The largest ``‖y - P c - (K + D) a‖ / ‖y‖`` among the targets.

        For all of many targets that would cost as much as the solve. So a sample of the rows shows
        which are the worst, and only those are measured on all rows.
        """
        n = self.K.shape[0]
        sizes, wanted = lengths(self.targets), less_terms(self.targets, trend, self.terms)

        def misses(targets: Array | slice, rows: Array | slice, products: Array) -> Array:
            fitted = products + self.shift[rows] * coef[targets][:, rows]
            return norms(wanted[targets][:, rows] - fitted) / sizes[targets]

        worst: Array | slice = _ALL
        if len(coef) > 2 * _MEASURED_TARGETS and n > 4 * _SAMPLED_ROWS:
            rows = np.arange(_SAMPLED_ROWS) * n // _SAMPLED_ROWS
            products = inner(contiguous(coef, self.K.dtype), rows_of(self.K, rows))
            worst = np.argsort(misses(_ALL, rows, products))[-_MEASURED_TARGETS:]
        return float(misses(worst, _ALL, self.K.multiply(coef[worst])).max())
