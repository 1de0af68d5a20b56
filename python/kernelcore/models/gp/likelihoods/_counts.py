"""Counts whose mean is ``exp(f)``. A row of weight w counts as w such rows."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import (
    betainc,
    betaincinv,
    betaln,
    digamma,
    gammaincc,
    gammainccinv,
    gammaln,
    logsumexp,
    xlogy,
)

from ...._runtime.types import Array
from ....kernels._parameters import Parameter, Role
from ._binomial import chances, softplus
from ._family import Family, rare_among
from ._likelihood import NOISE, Derivatives, Rare, Sensitivities
from ._links import LOGARITHM

_HALF_COUNT = 0.5  # It gives a count of zero a logarithm.
_LARGEST_DRAWN_RATE = 1e18  # NumPy draws none beyond. The scatter there is 1e-9 of the rate.


def _poisson_draws(rates: Array, rng: Any) -> Array:
    is_drawn = rates < _LARGEST_DRAWN_RATE
    return np.where(is_drawn, rng.poisson(np.where(is_drawn, rates, 0)), rates)


@dataclass(frozen=True)
class _Counts(Family):
    support = "a whole number of at least 0. For a rate, pass its count, and offset=log(exposure)"
    link = LOGARITHM
    is_discrete = True

    @staticmethod
    def is_outside(y: Array) -> Array:
        return (y < 0) | (y != np.rint(y))

    def guess(self, y: Array) -> Array:
        return np.log(y + _HALF_COUNT)

    def level(self, y: Array, offsets: Array | float) -> float:
        shares = self.weights / np.mean(self.weights)
        exposure = logsumexp(offsets + np.zeros(len(y)), b=shares)
        return math.log(np.sum(shares * y) + _HALF_COUNT) - float(exposure)

    def _bounded_guess(self, y: Array, trend: Array | float) -> Array:
        """A zero says nothing against a rate that is far lower still."""
        return np.where(y > 0, self.guess(y), np.minimum(math.log(_HALF_COUNT), trend))

    def start(self, y: Array, trend: Array | float) -> Array | None:
        return None if super().start(y, trend) is None else self._bounded_guess(y, trend)

    def latent_variance(self, y: Array, trend: Array | float) -> float:
        """Small counts hide much of it."""
        return max(float(np.var(self._bounded_guess(y, trend) - trend)), 1 / (1 + float(y.mean())))

    def rare(self, y: Array) -> Rare | None:
        return rare_among(y > 0, direction=1)

    def for_forecasts(self) -> Family:
        return replace(self, weights=1.0)

    def scatter(self, means: Array, variances: Array) -> Array:
        return np.exp(means + variances / 2) + self.noise * np.exp(2 * (means + variances))

    def width(self, y: Array) -> Array:
        return np.sqrt(1 / (y + _HALF_COUNT) + self.noise)


@dataclass(frozen=True)
class Poisson(_Counts):
    name = "poisson"

    def varying_log_density(self, y: Array, latent: Array) -> Array:
        """It is zero at its top, so that large counts lose no digits."""
        counts = np.maximum(y, 1)
        excess = latent - np.log(counts)
        falls = np.where(y > 0, counts * (np.expm1(excess) - excess), np.exp(latent))
        return -self.weights * falls

    def log_normaliser(self, y: Array) -> Array:
        return self.weights * (xlogy(y, y) - y - gammaln(y + 1))

    def derivatives(self, y: Array, latent: Array) -> Derivatives:
        rates = np.exp(latent)
        return Derivatives(self.weights * (y - rates), self.weights * rates)

    def through_curvature(self, y: Array, latent: Array, weights: Array) -> Array:
        return weights

    def cdf(self, y: Array, latent: Array) -> Array:
        return gammaincc(y + 1, np.exp(latent))

    def threshold(self, y: Array, probability: Array) -> Array:
        return np.log(gammainccinv(y + 1, probability))

    def draws(self, latent: Array, rng: Any) -> Array:
        return _poisson_draws(np.exp(latent), rng)


@dataclass(frozen=True)
class NegativeBinomial(_Counts):
    """Its variance is ``mean + noise mean²``, so the noise is the reciprocal of its shape."""

    name = "negative_binomial"
    tuned: ClassVar = {NOISE: Parameter(Role.NOISE, bounds=(1e-7, 1e3))}

    def _log_odds(self, latent: Array) -> Array:
        return latent + math.log(self.noise)

    def varying_log_density(self, y: Array, latent: Array) -> Array:
        log_odds = self._log_odds(latent)
        return -self.weights * (y * softplus(-log_odds) + softplus(log_odds) / self.noise)

    def log_normaliser(self, y: Array) -> Array:
        return -self.weights * (betaln(1 / self.noise, y + 1) + np.log(1 / self.noise + y))

    def derivatives(self, y: Array, latent: Array) -> Derivatives:
        (p, q), shape = chances(self._log_odds(latent)), 1 / self.noise
        return Derivatives(self.weights * (y * q - shape * p), self.weights * (y + shape) * p * q)

    def through_curvature(self, y: Array, latent: Array, weights: Array) -> Array:
        return -weights * np.tanh(self._log_odds(latent) / 2)

    def sensitivities(self, y: Array, latent: Array) -> dict[str, Sensitivities]:
        log_odds, shape = self._log_odds(latent), 1 / self.noise
        (p, q), (slope, curvature) = chances(log_odds), self.derivatives(y, latent)
        of_shape = digamma(y + shape) - digamma(shape) - softplus(log_odds)
        in_noise = Sensitivities(
            of_log_density=shape * (slope - shape * self.weights * of_shape),
            of_slope=shape * (shape * self.weights * p - curvature),
            of_log_curvature=shape * (q - p - shape / (y + shape)),
        )
        return {NOISE: in_noise}

    def cdf(self, y: Array, latent: Array) -> Array:
        return betainc(1 / self.noise, y + 1, chances(self._log_odds(latent))[1])

    def threshold(self, y: Array, probability: Array) -> Array:
        q = betaincinv(1 / self.noise, y + 1, probability)
        return np.log((1 - q) / q / self.noise)

    def draws(self, latent: Array, rng: Any) -> Array:
        return _poisson_draws(rng.gamma(1 / self.noise, self.noise * np.exp(latent)), rng)
