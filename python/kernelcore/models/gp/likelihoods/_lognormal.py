"""Positive observations whose logarithms are Gaussian. A fit sees only the logarithms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...._runtime.types import Array
from ._distribution import Distribution
from ._gaussian import Gaussian
from ._links import LOGARITHM


@dataclass(frozen=True)
class LogNormal(Distribution):
    of_logarithms: Gaussian

    name = "lognormal"
    support = "above 0"
    link = LOGARITHM

    @property
    def lift(self) -> float | Array:
        return self.of_logarithms.variance / self.of_logarithms.weights / 2

    @staticmethod
    def is_outside(y: Array) -> Array:
        return y <= 0

    def scatter(self, means: Array, variances: Array) -> Array:
        return np.exp(2 * (means + self.lift + variances)) * np.expm1(2 * self.lift)

    def log_predictive(self, y: Array, means: Array, variances: Array) -> Array:
        return self.of_logarithms.log_predictive(np.log(y), means, variances) - np.log(y)

    def quantiles(self, level: float, means: Array, variances: Array) -> Array:
        return np.exp(self.of_logarithms.quantiles(level, means, variances))

    def draws(self, latent: Array, rng: Any) -> Array:
        return np.exp(self.of_logarithms.draws(latent, rng))
