"""A likelihood whose logarithm is averaged over the uncertainty of the latent values."""

import math
from collections.abc import Iterator

import numpy as np

from ...._runtime.types import Array
from ._likelihood import Derivatives, Hessian, Likelihood, Signal
from ._softmax import normal_points

# So many Gauss-Hermite nodes serve up to each variance.
_NODES_BY_VARIANCE = (0.1, 3), (0.5, 5), (2.0, 9), (10.0, 24), (np.inf, 64)
# So many points serve several functions, up to each variance.
_POINTS_BY_VARIANCE = (0.5, 16), (np.inf, 64)
_COVERED_SHARE = 0.99  # Of the variances, which those are chosen for.


class Averaged(Likelihood):
    """Each latent value stands for a Gaussian of its variance. Concavity survives that."""

    def __init__(self, likelihood: Likelihood, variances: Array) -> None:
        self._likelihood, self._deviations = likelihood, np.sqrt(variances)
        large, functions = np.quantile(variances, _COVERED_SHARE), likelihood.functions
        table = _NODES_BY_VARIANCE if functions == 1 else _POINTS_BY_VARIANCE
        count = next(count for most, count in table if large <= most)
        if functions == 1:
            self._nodes, weights = np.polynomial.hermite_e.hermegauss(count)
        else:
            self._nodes, weights = normal_points(count, functions)[..., None], np.ones(count)
        self._weights = weights / weights.sum()

    @property
    def functions(self) -> int:
        return self._likelihood.functions

    @property
    def unit(self) -> float:
        return math.hypot(self._likelihood.unit, float(self._deviations.min()))

    def _around(self, latent: Array) -> Iterator[tuple[float, Array]]:
        for weight, node in zip(self._weights, self._nodes, strict=True):
            yield weight, latent + node * self._deviations

    def varying_log_density(self, y: Array, latent: Array) -> Array:
        total = np.zeros(len(y))
        for weight, own in self._around(latent):
            total = total + weight * self._likelihood.varying_log_density(y, own)
        return total

    def derivatives(self, y: Array, latent: Array) -> Derivatives:
        slope, curvature = np.zeros((2, *latent.shape))
        for weight, own in self._around(latent):
            derivatives = self._likelihood.derivatives(y, own)
            slope += weight * derivatives.slope
            curvature += weight * derivatives.curvature
        return Derivatives(slope, curvature)

    def hessian(self, y: Array, latent: Array, derivatives: Derivatives) -> Hessian | None:
        return self._likelihood.hessian(y, latent, derivatives)

    def signal(self, targets: Array, trend: Array | float = 0.0) -> Signal:
        return self._likelihood.signal(targets, trend)
