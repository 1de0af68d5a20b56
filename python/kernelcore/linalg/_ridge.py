"""The linear system of kernel ridge regression.

With weights w, the coefficients a and the intercept b minimise
``Σ w_i (y_i - (K a)_i - b)² + alpha aᵀ K a``, so ``(K + diag(alpha / w)) a + b = y``. A free
intercept adds the condition ``Σ a_i = 0``. Targets and coefficients are rows.
"""

from dataclasses import dataclass

import numpy as np

from .._interrupt import interruptible
from .._limits import require_memory
from .._types import Array
from ..kernels._matrix import KernelMatrix
from ._cholesky import factor_in_place
from ._dense import lengths

_ADVICE = 'Use solver="auto", which needs no such matrix, or NystroemRidge.'


@dataclass
class RidgeSystem:
    K: KernelMatrix
    alpha: float
    weights: Array  # Positive, in float64.
    targets: Array
    fit_intercept: bool

    @property
    def shift(self) -> Array:
        # A penalty that overflows the dtype means a coefficient of zero, and so does this one.
        with np.errstate(over="ignore"):
            return np.minimum(self.alpha / self.weights, np.finfo(self.K.dtype).max / 16)

    def mean(self, rows: Array) -> Array:
        return np.average(rows, axis=1, weights=self.weights)

    def solve_cholesky(self) -> tuple[Array, Array]:
        """Coefficients and intercepts, or a LinAlgError if the matrix is not positive definite."""
        lower, shift = self.K.dense(_ADVICE, mirror=False), self.shift
        # Where no penalty lifts it, a pivot that should be zero comes out as rounding noise.
        unit = np.finfo(lower.dtype).eps * np.abs(lower.diagonal())
        floors = np.where(shift > unit, 0, (8 + 2 * len(lower) ** 0.5) * unit)
        factor = factor_in_place(lower, shift, floors.astype(lower.dtype))
        if not self.fit_intercept:
            return factor._solve_rows(self.targets), np.zeros(len(self.targets))
        means = self.mean(self.targets)
        solved = factor._solve_rows(np.vstack([self.targets - means[:, None], np.ones(len(lower))]))
        offsets = solved[:-1].sum(axis=1, dtype=float) / solved[-1].sum(dtype=float)
        return solved[:-1] - np.outer(offsets, solved[-1]), means + offsets

    def solve_least_squares(self) -> tuple[Array, Array]:
        """The solution of least norm, by an eigendecomposition. It takes any symmetric matrix."""
        n, dtype = len(self.weights), self.K.dtype
        what = f"A least-squares solution on {n:,} rows"
        require_memory(5 * n * n * dtype.itemsize, what, "Use a larger alpha.")
        root = np.sqrt(self.weights)
        scaled = self.K.dense(_ADVICE)
        scaled *= root
        scaled *= root[:, None]
        noise = n**0.5 * np.finfo(dtype).eps * float(np.linalg.norm(scaled))
        targets = self.targets
        if self.fit_intercept:
            targets = targets - self.mean(targets)[:, None]
            unit = root / np.linalg.norm(root)
            scaled -= np.outer(scaled @ unit, unit)
            scaled -= np.outer(unit, unit @ scaled)
        values, vectors = interruptible(lambda: np.linalg.eigh(scaled))
        values += self.alpha
        inverse = np.divide(1, values, out=np.zeros_like(values), where=np.abs(values) > noise)
        coef = ((targets * root).astype(dtype) @ vectors * inverse) @ vectors.T * root
        if not self.fit_intercept:
            return coef, np.zeros(len(coef))
        return coef, self.mean(self.targets - self.K.multiply(coef))

    def residual(self, coef: Array, intercept: Array) -> float:
        """The largest ``‖y - b - (K + diag(alpha / w)) a‖ / ‖y‖`` among the targets."""
        rest = self.targets - intercept[:, None] - self.K.multiply(coef) - self.shift * coef
        return float(np.max(np.hypot.reduce(rest, axis=1, initial=0) / lengths(self.targets)))
