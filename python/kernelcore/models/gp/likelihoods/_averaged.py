"""The likelihood of classes, with its logarithm averaged over the uncertainty of the latent values.

Under a large variance, the nodes would lie far apart beside the bend of the log density, and the
curvatures would be all but random. But the logistic function and the softmax are themselves steps
under noise, whose variance grows as the square of a temperature. So a part of a large variance is
moved into that, which makes the integrand smooth.
"""

import math
from collections.abc import Iterator

import numpy as np

from ...._runtime.types import Array
from ._likelihood import Derivatives, Hessian, Likelihood, Signal
from ._softmax import normal_points

# So many Gauss-Hermite nodes serve up to each variance.
_NODES_BY_VARIANCE = (0.1, 3), (0.5, 5), (2.0, 9), (np.inf, 24)
# So many points serve several functions, up to each variance.
_POINTS_BY_VARIANCE = (0.5, 16), (np.inf, 64)
_COVERED_SHARE = 0.99  # Of the variances, which those are chosen for.
_LEAST_MOVED_VARIANCE, _MOVED_SHARE = (
    4.0,
    0.2,
)  # That share of the excess goes into the temperature.
_VARIANCE_OF_GUMBEL = math.pi**2 / 6  # The noise of each class. Log-odds have that of two.


class Averaged(Likelihood):
    """Each latent value stands for a Gaussian of its variance. Concavity survives that."""

    def __init__(self, likelihood: Likelihood, variances: Array) -> None:
        large, functions = np.quantile(variances, _COVERED_SHARE), likelihood.functions
        moved = _MOVED_SHARE * np.maximum(variances.min(axis=0) - _LEAST_MOVED_VARIANCE, 0)
        own_noise = _VARIANCE_OF_GUMBEL * (2 if functions == 1 else 1)
        self._likelihood, self._temperatures = likelihood, np.sqrt(1 + moved / own_noise)
        self._deviations = np.sqrt(variances - moved) / self._temperatures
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
        return math.hypot(
            self._likelihood.unit, float((self._deviations * self._temperatures).min())
        )

    def _around(self, latent: Array) -> Iterator[tuple[float, Array]]:
        latent = latent / self._temperatures
        for weight, node in zip(self._weights, self._nodes, strict=True):
            yield weight, latent + node * self._deviations

    def varying_log_density(self, y: Array, latent: Array) -> Array:
        total = np.zeros(len(y))
        for weight, own in self._around(latent):
            total = total + weight * self._likelihood.varying_log_density(y, own)
        return total * self._temperatures

    def derivatives(self, y: Array, latent: Array) -> Derivatives:
        slope, curvature = np.zeros((2, *latent.shape))
        for weight, own in self._around(latent):
            derivatives = self._likelihood.derivatives(y, own)
            slope += weight * derivatives.slope
            curvature += weight * derivatives.curvature
        return Derivatives(slope, curvature / self._temperatures)

    def hessian(self, y: Array, latent: Array, derivatives: Derivatives) -> Hessian | None:
        return self._likelihood.hessian(y, latent, derivatives)

    def signal(self, targets: Array, trend: Array | float = 0.0) -> Signal:
        return self._likelihood.signal(targets, trend)
