"""Shares of successes, whose weights are their trials. The latent function is the log-odds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betainc, betaincinv, expit, gammaln, logit

from ...._runtime.types import Array
from ._family import Family, rare_among
from ._likelihood import Derivatives, Rare
from ._links import LOGIT

_HALF_TRIAL = 0.5  # Added to each outcome, it gives any share finite log-odds.
# Single trials hide the variance of the log-odds. It is taken to be the first figure, unless an
# outcome is rarer than the second.
_VARIANCE_OF_LOG_ODDS, _COMMON_SHARE = 9.0, 0.05


def softplus(x: Array) -> Array:
    """``log(1 + exp(x))``, in functions that NumPy has vectorised."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def chances(log_odds: Array) -> tuple[Array, Array]:
    """Of a success and of a failure, each with all its digits."""
    of_success, of_failure = np.exp(np.minimum(log_odds, 0)), np.exp(np.minimum(-log_odds, 0))
    total = of_success + of_failure
    return of_success / total, of_failure / total


def _log_odds(shares: Array, trials: Array | float) -> Array:
    return np.log((trials * shares + _HALF_TRIAL) / (trials * (1 - shares) + _HALF_TRIAL))


@dataclass(frozen=True)
class Binomial(Family):
    name = "binomial"
    support = "a share from 0 to 1. Divide the successes by their trials, and pass those as weights"
    link = LOGIT
    is_discrete = True

    @staticmethod
    def is_outside(y: Array) -> Array:
        return (y < 0) | (y > 1)

    def varying_log_density(self, y: Array, latent: Array) -> Array:
        linear = np.maximum(latent, 0) - y * latent
        return -self.weights * (linear + np.log1p(np.exp(-np.abs(latent))))

    def log_normaliser(self, y: Array) -> Array | float:
        if not np.any(y * (1 - y)):
            return 0.0
        trials = self.weights
        return gammaln(trials + 1) - gammaln(trials * y + 1) - gammaln(trials * (1 - y) + 1)

    def derivatives(self, y: Array, latent: Array) -> Derivatives:
        p, q = chances(latent)
        return Derivatives(self.weights * (y * q - (1 - y) * p), self.weights * p * q)

    def through_curvature(self, y: Array, latent: Array, weights: Array) -> Array:
        return -weights * np.tanh(latent / 2)

    def guess(self, y: Array) -> Array:
        return _log_odds(y, self.weights)

    def level(self, y: Array, offsets: Array | float) -> float:
        share = np.mean(self.weights * y) / np.mean(self.weights)
        return float(_log_odds(np.array(share), len(y)) - np.median(offsets))

    def latent_variance(self, y: Array, trend: Array | float) -> float:
        share, trials = float(y.mean()), float(np.mean(self.weights))
        hidden = max(1, _VARIANCE_OF_LOG_ODDS * min(1, min(share, 1 - share) / _COMMON_SHARE))
        return max(super().latent_variance(y, trend), hidden / max(trials, 1))

    def rare(self, y: Array) -> Rare | None:
        return rare_among(y > 0, direction=1) or rare_among(y < 1, direction=-1)

    def scatter(self, means: Array, variances: Array) -> Array:
        expected, spreads = self.link.moments(-np.abs(means), variances)
        return (expected * (1 - expected) - spreads) / self.weights

    def _outcomes(self, y: Array) -> tuple[Array, Array]:
        """The failures, and one more than the successes."""
        successes = np.rint(y * self.weights)
        return self.weights - successes, successes + 1

    def cdf(self, y: Array, latent: Array) -> Array:
        return np.where(y < 1, betainc(*self._outcomes(y), expit(-latent)), 1)

    def threshold(self, y: Array, probability: Array) -> Array:
        return np.where(y < 1, -logit(betaincinv(*self._outcomes(y), probability)), np.inf)

    def width(self, y: Array) -> Array:
        trials = self.weights
        return np.sqrt(1 / (trials * y + _HALF_TRIAL) + 1 / (trials * (1 - y) + _HALF_TRIAL))

    def from_steps(self, steps: Array) -> Array:
        return np.minimum(steps / self.weights, 1)

    def to_steps(self, latent: Array) -> Array:
        return self.weights * expit(latent)

    def draws(self, latent: Array, rng: Any) -> Array:
        return rng.binomial(np.asarray(self.weights, np.int64), expit(latent)) / self.weights
