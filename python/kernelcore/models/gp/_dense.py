"""The exact solver, on one Cholesky factor of the whole covariance matrix.

With ``C = K + noise`` and ``a = C⁻¹ y``, the derivative of the log likelihood along any parameter
is ``½ Σ_ij (a aᵀ - C⁻¹)_ij ∂C_ij``. K, its factor and those weights take turns in one matrix.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..._input.samples import cast
from ..._runtime.limits import allocate
from ..._runtime.native import core
from ..._runtime.types import FLOAT64, Array, Samples
from ...linalg._cholesky import factor_in_place, rounding_floors
from ...matrices._dense import finite, row_dots
from ...matrices._kept import KeptPoints
from ...matrices._sources import Source
from ._prior import NOISE, Prior

_FIT_ADVICE = "Fit on a subset of the rows, or use KernelRidge, which gives the same mean."
PREDICT_ADVICE = "Predict fewer rows at once, or ask for return_std."
_ROWS_AT_ONCE = 1536


class DenseSolver:
    coef: Array

    def __init__(self, samples: Samples, targets: Array) -> None:
        self.targets, n = targets, samples.shape[0]
        self._space = allocate(n, n, FLOAT64, "covariance matrix", _FIT_ADVICE)
        self._samples, self._kept = cast(samples, FLOAT64), KeptPoints()

    def condition(self, prior: Prior) -> float:
        self._K = prior.source.matrix(self._samples, FLOAT64, self._kept)
        self._noise, variance = prior.noise, prior.noise.variance
        self._K.store(self._space, mirror=False)
        floors = rounding_floors(self._space, variance)
        self._factor = factor_in_place(self._space, variance, floors)
        self.coef = self._factor._solve_rows(self.targets)
        misfit = finite(row_dots(self.coef, self.targets)).sum()
        volume = len(self.coef) * self._factor.logdet() + self.coef.size * math.log(2 * math.pi)
        return -0.5 * float(misfit + volume)

    def gradient(self, names: Collection[str]) -> dict[str, Array]:
        weights, outputs = self._space, len(self.coef)
        core.invert(weights)
        core.multiply_add(-1 / outputs, self.coef.T, self.coef.T, weights, True)
        sums = self._K.gradient(weights, [name for name in names if name != NOISE])
        sums[NOISE] = self._noise.gradient(weights.diagonal())
        return {name: -0.5 * outputs * sums[name] for name in names}

    def state(self) -> Array:
        return self._factor.L


@dataclass
class DensePosterior:
    source: Source
    centres: Samples  # The training samples.
    kept: KeptPoints
    factor: Array

    def variances(self, samples: Samples) -> Array:
        variances = self.source.matrix(samples, FLOAT64).diagonal()
        for start in range(0, len(variances), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            rows = self._explained(samples[part])
            variances[part] -= row_dots(rows, rows)
        return np.maximum(variances, 0)

    def covariance(self, samples: Samples) -> Array:
        prior, rows = self.source.matrix(samples, FLOAT64), self._explained(samples)
        covariance = prior.dense(PREDICT_ADVICE)
        core.multiply_add(-1, rows, rows, covariance, False)
        np.fill_diagonal(covariance, np.maximum(prior.diagonal() - row_dots(rows, rows), 0))
        return covariance

    def _explained(self, samples: Samples) -> Array:
        """Rows whose inner products are the covariance that the training samples remove."""
        rows = self.source.cross(samples, self.centres, FLOAT64, self.kept).dense(PREDICT_ADVICE)
        core.solve_triangular(cast(self.factor, FLOAT64), False, rows)
        return rows
