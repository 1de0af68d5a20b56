"""The log marginal likelihood of a Gaussian process, and its gradient.

With ``C = K + noise`` and ``a = C⁻¹ y``, the derivative along any parameter is
``½ Σ_ij (a aᵀ - C⁻¹)_ij ∂C_ij``. K, its factor and those weights take turns in one matrix.
"""

import math
from collections.abc import Iterable

import numpy as np

from .._limits import allocate
from .._native import core
from .._types import FLOAT64, Array, Points
from ..kernels._base import Kernel
from ..kernels._matrix import KernelMatrix, finite
from ..kernels._plan import Plan
from ._cholesky import factor_in_place, rounding_floors

_ADVICE = "Fit on a subset of the rows, or use KernelRidge, which gives the same mean."


class Likelihood:
    def __init__(self, points: Points, targets: Array) -> None:
        """`targets` has a row for each independent output."""
        self.points, self.targets, n = points, targets, points.shape[0]
        self._matrix = allocate(n, n, FLOAT64, "covariance matrix", _ADVICE)

    def value(self, kernel: Kernel, noise: float | Array) -> float:
        """Sets `factor` and `coef` too. A LinAlgError says that C is not positive definite."""
        self._kernel, self._noise = kernel, noise
        KernelMatrix.of(kernel, FLOAT64, self.points).native.store(self._matrix, False)
        self.factor = factor_in_place(self._matrix, noise, rounding_floors(self._matrix, noise))
        self.coef = self.factor._solve_rows(self.targets)
        misfit = finite(np.einsum("ij,ij->i", self.coef, self.targets)).sum()
        volume = len(self.coef) * self.factor.logdet() + self.coef.size * math.log(2 * math.pi)
        return -0.5 * float(misfit + volume)

    def gradient(self, names: Iterable[str]) -> Array:
        """In the logarithms of the named parameters, at the last value. It uses up the factor."""
        weights, outputs = self._matrix, len(self.coef)
        core.invert(weights)
        core.multiply_add(-1 / outputs, self.coef.T, self.coef.T, weights, True)

        def contract(plan: Plan, *probes: object) -> Array:
            matrix = KernelMatrix(plan, weights.shape, FLOAT64, True)
            return np.array(matrix.native.contract(weights, *probes))

        parts = [
            self._noise * np.trace(weights)
            if name == "noise"
            else self._kernel._gradient(name, self.points, contract)
            for name in names
        ]
        return finite(-0.5 * outputs * np.hstack(parts))
