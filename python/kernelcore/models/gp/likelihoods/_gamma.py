"""Positive observations whose mean is ``exp(f)``, and whose scatter is in proportion to that."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import digamma, gammainc, gammaincinv, gammaln, logsumexp

from ...._runtime.types import Array
from ....kernels._parameters import Parameter, Role
from ._family import Family
from ._likelihood import NOISE, Derivatives, Sensitivities
from ._links import LOGARITHM


@dataclass(frozen=True)
class Gamma(Family):
    """Its variance is ``noise mean² / weight``, so its shape is the weight over the noise."""

    name = "gamma"
    support = "above 0"
    link = LOGARITHM
    tuned: ClassVar = {NOISE: Parameter(Role.NOISE)}

    @staticmethod
    def is_outside(y: Array) -> Array:
        return y <= 0

    @property
    def _shape(self) -> float | Array:
        return self.weights / self.noise

    def varying_log_density(self, y: Array, latent: Array) -> Array:
        excess = np.log(y) - latent
        return self._shape * (excess - np.expm1(excess))

    def log_normaliser(self, y: Array) -> Array:
        return self._shape * (np.log(self._shape) - 1) - gammaln(self._shape) - np.log(y)

    def derivatives(self, y: Array, latent: Array) -> Derivatives:
        excess = np.log(y) - latent
        return Derivatives(self._shape * np.expm1(excess), self._shape * np.exp(excess))

    def through_curvature(self, y: Array, latent: Array, weights: Array) -> Array:
        return -weights

    def sensitivities(self, y: Array, latent: Array) -> dict[str, Sensitivities]:
        of_normaliser = self._shape * (np.log(self._shape) - digamma(self._shape))
        in_noise = Sensitivities(
            of_log_density=-(self.varying_log_density(y, latent) + of_normaliser) / self.noise,
            of_slope=-self.derivatives(y, latent).slope / self.noise,
            of_log_curvature=np.full(latent.shape, -1 / self.noise),
        )
        return {NOISE: in_noise}

    def guess(self, y: Array) -> Array:
        return np.log(y)

    def level(self, y: Array, offsets: Array | float) -> float:
        shares = self.weights / np.mean(self.weights) / len(y)
        return float(logsumexp(np.log(y) - offsets, b=shares))

    def scatter(self, means: Array, variances: Array) -> Array:
        return np.exp(2 * (means + variances)) / self._shape

    def cdf(self, y: Array, latent: Array) -> Array:
        return gammainc(self._shape, self._shape * np.exp(np.log(y) - latent))

    def threshold(self, y: Array, probability: Array) -> Array:
        return np.log(y) - np.log(gammaincinv(self._shape, probability) / self._shape)

    def width(self, y: Array) -> Array | float:
        return self._shape**-0.5

    def draws(self, latent: Array, rng: Any) -> Array:
        return rng.gamma(self._shape, np.exp(latent) / self._shape)
