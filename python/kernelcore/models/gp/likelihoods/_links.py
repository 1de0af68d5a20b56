"""How the mean of an observation follows from a latent value, which is uncertain and Gaussian."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from scipy.special import expit, logit

from ...._input.blocks import row_slices
from ...._runtime.types import Array

# The trapezoid rule spans so many standard deviations each way. Its step is at most the second
# figure in those, and the third in the latent value. It then errs by less than 1e-6 of its result.
_REACH, _STEP_IN_DEVIATIONS, _STEP_IN_LATENT = 9.0, 0.6, 1.2
_MOST_DOUBLINGS = 8  # Of the nodes. Beyond that, the logistic function is a step.
_ENTRIES_AT_ONCE = 1 << 18
_HERMITE_TERMS, _FINENESS_FOR_HERMITE = 40, 2


class Link(ABC):
    @abstractmethod
    def latent(self, means: Array) -> Array: ...

    @abstractmethod
    def mean(self, latent: Array) -> Array: ...

    @abstractmethod
    def moments(self, means: Array, variances: Array) -> tuple[Array, Array]:
        """The expectation and the variance of the mean, given those of the latent value."""

    @abstractmethod
    def covariance(self, means: Array, covariance: Array) -> Array:
        """Of the means, given the moments of the latent values. It may overwrite theirs."""


class Identity(Link):
    def latent(self, means: Array) -> Array:
        return means

    def mean(self, latent: Array) -> Array:
        return latent

    def moments(self, means: Array, variances: Array) -> tuple[Array, Array]:
        return means, variances

    def covariance(self, means: Array, covariance: Array) -> Array:
        return covariance


class Logarithm(Link):
    def latent(self, means: Array) -> Array:
        return np.log(means)

    def mean(self, latent: Array) -> Array:
        return np.exp(latent)

    def moments(self, means: Array, variances: Array) -> tuple[Array, Array]:
        expected = np.exp(means + variances / 2)
        return expected, expected**2 * np.expm1(variances)

    def covariance(self, means: Array, covariance: Array) -> Array:
        expected = np.exp(means + covariance.diagonal() / 2)
        for rows in row_slices(covariance):
            covariance[rows] = np.expm1(covariance[rows]) * np.outer(expected[rows], expected)
        return covariance


def _chances_at_nodes(
    means: Array, variances: Array, fineness: int = 1
) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Some rows, the standard normal nodes that suit them, their weights, and the chances there."""
    deviations = np.sqrt(variances)
    wanted = np.maximum(deviations * _STEP_IN_DEVIATIONS / _STEP_IN_LATENT, 1)
    doublings = np.minimum(np.ceil(np.log2(wanted)), _MOST_DOUBLINGS).astype(int)
    for count in np.unique(doublings):
        step = _STEP_IN_DEVIATIONS / fineness / 2**count
        nodes = step * np.arange(-int(_REACH / step), int(_REACH / step) + 1)
        weights = np.exp(-(nodes**2) / 2)
        weights /= weights.sum()
        alike = np.flatnonzero(doublings == count)
        for rows in np.array_split(alike, math.ceil(len(alike) * len(nodes) / _ENTRIES_AT_ONCE)):
            yield rows, nodes, weights, expit(means[rows, None] + deviations[rows, None] * nodes)


class Logit(Link):
    """It works on the less likely outcome, whose chance keeps its digits."""

    def latent(self, means: Array) -> Array:
        return logit(means)

    def mean(self, latent: Array) -> Array:
        return expit(latent)

    def moments(self, means: Array, variances: Array) -> tuple[Array, Array]:
        expected, spreads = np.empty((2, len(means)))
        for rows, _, weights, chances in _chances_at_nodes(-np.abs(means), variances):
            expected[rows] = (chances * weights).sum(axis=1)
            spreads[rows] = ((chances - expected[rows, None]) ** 2 * weights).sum(axis=1)
        return np.where(means > 0, 1 - expected, expected), spreads

    def covariance(self, means: Array, covariance: Array) -> Array:
        """By Mehler's series in the latent correlation, with each chance's Hermite coefficients."""
        variances = covariance.diagonal().copy()
        coefficients = np.empty((_HERMITE_TERMS, len(means)))
        for rows, nodes, weights, chances in _chances_at_nodes(
            means, variances, _FINENESS_FOR_HERMITE
        ):
            polynomials = np.polynomial.hermite_e.hermevander(nodes, _HERMITE_TERMS)[:, 1:]
            polynomials /= np.sqrt(np.cumprod(np.arange(1.0, _HERMITE_TERMS + 1)))
            coefficients[:, rows] = np.einsum("ij,j,jk->ki", chances, weights, polynomials)
        scales = np.divide(1, np.sqrt(variances), np.zeros(len(means)), where=variances > 0)
        for row, correlations in enumerate(covariance):
            terms = coefficients * coefficients[:, row, None]
            correlations *= scales * scales[row]
            correlations *= np.polynomial.polynomial.polyval(correlations, terms, tensor=False)
        np.fill_diagonal(covariance, self.moments(means, variances)[1])
        return covariance


IDENTITY, LOGARITHM, LOGIT = Identity(), Logarithm(), Logit()
