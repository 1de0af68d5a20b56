"""Observations that are the latent function plus noise with the heavy tails of Student's t.

Its log density is not concave: an outlier's second derivative has the wrong sign, and Laplace's own
determinant is infinite wherever a mode is about to vanish. The curvature here is the expected
precision of the row, which is positive and fades for an outlier. It is scaled by
``(df + 1) / (df + 2.5)``. Its mean is then within an eighth of the Fisher information, and it is
just above the value that makes the evidence of an interpolated row exact. Below that, a search
would gain by taking all the noise for signal.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import betaln, digamma, gammaln, logsumexp, stdtr, stdtrit

from ...._runtime.types import Array
from ....kernels._parameters import Parameter, Role
from ._family import Family
from ._likelihood import NOISE, Derivatives, Hessian, Sensitivities
from ._links import IDENTITY

DEGREES = "df"
# The variance is finite only above 2. Beyond the upper bound, no data tell it from a Gaussian.
_FEWEST_DEGREES, _MOST_DEGREES = 2.1, 200.0
_EXCESS = 2.5  # In the scale of the curvature.
_DEVIATION_OF_MEDIAN = 1.4826  # A Gaussian's, over its median absolute deviation.
_MIXTURE_NODES = np.linspace(0, 1, 256)[:, None]
_NEGLIGIBLE_FALL = 25.0  # Of the logarithm of the mixture's integrand.


def _robust_variance(values: Array) -> float:
    deviations = np.abs(values - np.median(values))
    return float(_DEVIATION_OF_MEDIAN * (np.median(deviations) or deviations.mean())) ** 2


@dataclass(frozen=True)
class StudentT(Family):
    """The square of its scale is ``noise / weight``, and it has `df` degrees of freedom."""

    df: float = 4.0

    name = "student_t"
    link = IDENTITY
    is_concave = False
    tuned: ClassVar = {
        NOISE: Parameter(Role.NOISE),
        DEGREES: Parameter(bounds=(_FEWEST_DEGREES, _MOST_DEGREES)),
    }

    @property
    def unit(self) -> float:
        return math.sqrt(self.noise / np.max(self.weights))

    @property
    def _knee(self) -> float | Array:
        """The squared error beyond which the log density is convex."""
        return self.df * self.noise / self.weights

    def _tail_shares(self, y: Array, latent: Array) -> Array:
        """From 0 without any error, to 1 for a wild one."""
        return 1 - self._knee / (self._knee + (y - latent) ** 2)

    def varying_log_density(self, y: Array, latent: Array) -> Array:
        return -(self.df + 1) / 2 * np.log1p((y - latent) ** 2 / self._knee)

    def log_normaliser(self, y: Array) -> Array | float:
        return -betaln(self.df / 2, 0.5) - np.log(self._knee) / 2

    def derivatives(self, y: Array, latent: Array) -> Derivatives:
        errors = y - latent
        precisions = (self.df + 1) / (self._knee + errors**2)
        return Derivatives(precisions * errors, precisions * ((self.df + 1) / (self.df + _EXCESS)))

    def hessian(self, y: Array, latent: Array, derivatives: Derivatives) -> Hessian:
        precisions = derivatives.curvature * ((self.df + _EXCESS) / (self.df + 1))
        diagonal = precisions * (1 - 2 * self._tail_shares(y, latent))
        return lambda change: diagonal * change

    def through_curvature(self, y: Array, latent: Array, weights: Array) -> Array:
        return weights * 2 * (y - latent) / (self._knee + (y - latent) ** 2)

    def sensitivities(self, y: Array, latent: Array) -> dict[str, Sensitivities]:
        df, tails, slope = self.df, self._tail_shares(y, latent), self.derivatives(y, latent).slope
        # These two are the derivatives of logarithms in that of the knee.
        of_density, of_precision = ((df + 1) * tails - 1) / 2, tails - 1
        of_power = self.varying_log_density(y, latent) / (df + 1)
        of_power += (digamma((df + 1) / 2) - digamma(df / 2)) / 2
        in_noise, in_df = of_precision / self.noise, of_precision / df + 1 / (df + 1)
        return {
            NOISE: Sensitivities(of_density / self.noise, slope * in_noise, in_noise),
            DEGREES: Sensitivities(
                of_density / df + of_power, slope * in_df, in_df + 1 / (df + 1) - 1 / (df + _EXCESS)
            ),
        }

    def level(self, y: Array, offsets: Array | float) -> float:
        return float(np.median(y - offsets))

    def suited_to(self, y: Array) -> Family:
        return replace(self, noise=(_robust_variance(y) or 1.0) * float(np.median(self.weights)))

    def latent_variance(self, y: Array, trend: Array | float) -> float:
        return _robust_variance(y - trend)

    def scatter(self, means: Array, variances: Array) -> Array | float:
        return self._knee / (self.df - 2) if self.df > 2 else math.inf

    def _log_predictive(self, y: Array, means: Array, variances: Array) -> Array:
        """As a mixture of Gaussians, over the logarithm of a gamma factor on their precision."""
        half, squares, scales = self.df / 2, (y - means) ** 2, self._knee / self.df
        fall = _NEGLIGIBLE_FALL / half
        reach = math.sqrt(2 * fall)
        low, high = -np.log1p(squares / self._knee) - fall - reach, math.log1p(fall + reach)
        logs = low + (high - low) * _MIXTURE_NODES
        totals = variances + scales * np.exp(-logs)
        heights = half * (logs - np.exp(logs)) - (squares / totals + np.log(totals)) / 2
        constant = half * math.log(half) - gammaln(half) - math.log(2 * math.pi) / 2
        step = (high - low) / (len(_MIXTURE_NODES) - 1)
        return logsumexp(heights, axis=0) + np.log(step) + constant

    def cdf(self, y: Array, latent: Array) -> Array:
        return stdtr(self.df, (y - latent) / self.width(y))

    def threshold(self, y: Array, probability: Array) -> Array:
        return y - self.width(y) * stdtrit(self.df, probability)

    def width(self, y: Array) -> Array | float:
        return np.sqrt(self.noise / self.weights)

    def draws(self, latent: Array, rng: Any) -> Array:
        return latent + self.width(latent) * rng.standard_t(self.df, latent.shape)
