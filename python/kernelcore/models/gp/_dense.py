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
from ...matrices._dense import finite, inner, row_dots
from ...matrices._kept import KeptPoints
from ...matrices._sources import Source
from ._observations import Observations
from ._prior import NOISE, Prior
from ._solver import PREDICT_ADVICE
from ._trend import Estimate

_FIT_ADVICE = (
    "Pass neighbors=30 to approximate the process in linear time and memory, and exact_mean=True "
    "as well for the exact mean, which KernelRidge also gives."
)
_ROWS_AT_ONCE = 1536


class DenseSolver:
    """Under the prior that `condition` last had, it keeps these.

    Attributes:
        coef: Those of the mean, with a row for each target.
        design_coef: The same for each column of the design, as if it were a target.
    """

    share = 1.0
    estimate: Estimate
    coef: Array
    design_coef: Array

    def __init__(self, observations: Observations) -> None:
        self.targets, self._values = observations.targets, observations.values
        self._samples, self._kept, n = observations.samples, KeptPoints(), self.targets.shape[1]
        self._space = allocate(n, n, FLOAT64, "covariance matrix", _FIT_ADVICE)

    def adapt(self, prior: Prior, tolerance: float = 0, rough: bool = False) -> bool:
        return False

    def condition(self, prior: Prior) -> float:
        self._K = prior.source.matrix(self._samples, FLOAT64, self._kept)
        outputs, n = self.targets.shape
        variances = prior.noise.of_rows(n)
        self._K.store(self._space, mirror=False)
        floors = rounding_floors(self._space, variances)
        self._factor = factor_in_place(self._space, variances, floors)
        solved = self._factor._solve_rows(self._values)
        self.estimate = Estimate.of(inner(solved, self._values[outputs:]))
        self.coef, self.design_coef = self.estimate.residuals(solved), solved[outputs:]
        misfit = finite(row_dots(self.coef, self.estimate.residuals(self._values))).sum()
        volume = outputs * self._factor.logdet() + self.coef.size * math.log(2 * math.pi)
        return -0.5 * float(misfit + volume)

    def differentiate(self, prior: Prior, names: Collection[str]) -> tuple[float, dict[str, Array]]:
        value, weights, outputs = self.condition(prior), self._space, len(self.targets)
        core.invert(weights)
        core.multiply_add(-1 / outputs, self.coef.T, self.coef.T, weights, True)
        sums = self._K.gradient(weights, [name for name in names if name != NOISE])
        sums[NOISE] = prior.noise.gradient(weights.diagonal())
        return value, {name: -0.5 * outputs * sums[name][None] for name in names}

    def factor(self) -> Array:
        return self._factor.L


@dataclass
class DenseForecast:
    source: Source
    centres: Samples  # The training samples.
    kept: KeptPoints
    factor: Array
    samples: Samples

    @property
    def width(self) -> int:
        return len(self.factor)

    def variances(self) -> Array:
        variances = self.source.matrix(self.samples, FLOAT64).diagonal()
        for start in range(0, len(variances), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            rows = self._explained(self.samples[part])
            variances[part] -= row_dots(rows, rows)
        return np.maximum(variances, 0)

    def covariance(self) -> Array:
        prior, rows = self.source.matrix(self.samples, FLOAT64), self._explained(self.samples)
        covariance = prior.dense(PREDICT_ADVICE)
        core.multiply_add(-1, rows, rows, covariance, False)
        np.fill_diagonal(covariance, np.maximum(prior.diagonal() - row_dots(rows, rows), 0))
        return covariance

    def expansions(self, coef: Array) -> Array:
        """A column of values for each row of dual coefficients."""
        return self.source.cross(self.samples, self.centres, FLOAT64, self.kept).multiply(coef).T

    def _explained(self, samples: Samples) -> Array:
        """Rows whose inner products are the covariance that the training samples remove."""
        rows = self.source.cross(samples, self.centres, FLOAT64, self.kept).dense(PREDICT_ADVICE)
        core.solve_triangular(cast(self.factor, FLOAT64), False, rows)
        return rows
