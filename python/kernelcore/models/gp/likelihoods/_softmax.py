"""Labels of several classes, each with a latent function. Their softmax gives the probabilities.

The mode is that of the whole model. Around it the functions are taken to be independent, so that
each class needs a factor of its own and no more. That would also charge the evidence for the sum of
the functions, of which labels tell nothing. So with C classes the curvatures are raised by
``C / (C - 1)``, and the determinants lowered by as much. That is exact for two classes, and
wherever all are equally likely.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import entr, ndtri

from ...._runtime.types import Array
from ._likelihood import Derivatives, Hessian, Likelihood, Signal

_VARIANCE_OF_SCORES = 9.0  # Screened starts have this amplitude.
_LEAST_COMPLEMENT = 1e-20
_POINTS_OF_FORECAST = 512
_ENTRIES_AT_ONCE = 1 << 18


def normal_points(count: int, dimensions: int) -> Array:
    """A Latin hypercube, in pairs of opposite points. Stored models rely on this very one."""
    half = count // 2
    # The powers of this root scatter a sequence evenly in so many dimensions (Roberts, 2018).
    root = 2.0
    for _ in range(60):
        root = (1 + root) ** (1 / (dimensions + 1))
    steps = (half * root ** -np.arange(1.0, dimensions + 1)) % 1
    places = (0.5 + np.outer(np.arange(1, half + 1) ** 2, steps)) % 1
    ranks = np.argsort(np.argsort(np.abs(places - 0.5), axis=0), axis=0)
    points = np.where(places < 0.5, -1, 1) * ndtri(0.5 + (ranks + 0.5) / count)
    return np.vstack([points, -points]) / np.sqrt(np.mean(points[:, 0] ** 2))


def _probabilities(latent: Array) -> Array:
    powers = np.exp(latent - latent.max(axis=0))
    return powers / powers.sum(axis=0)


def _complements(probabilities: Array) -> Array:
    """One less each. That of the likeliest class is the sum of the others, to keep its digits."""
    is_likely = probabilities > 0.75
    others = np.where(is_likely, 0, probabilities).sum(axis=0)
    return np.maximum(np.where(is_likely, others, 1 - probabilities), _LEAST_COMPLEMENT)


def mean_probabilities(means: Array, variances: Array) -> Array:
    """Under independent Gaussian latent values. All have a row for each class."""
    points = normal_points(_POINTS_OF_FORECAST, len(means)).T[:, None]
    deviations, found = np.sqrt(variances), np.empty(means.shape)
    step = math.ceil(_ENTRIES_AT_ONCE / points.size)
    for start in range(0, means.shape[1], step):
        some = np.s_[:, start : start + step, None]
        found[some[:2]] = _probabilities(means[some] + deviations[some] * points).mean(axis=2)
    return found


@dataclass(frozen=True)
class Softmax(Likelihood):
    """An observation is the number of its class."""

    classes: int

    is_discrete = True

    @property
    def functions(self) -> int:
        return self.classes

    @property
    def determinant_share(self) -> float:
        return 1 - 1 / self.classes

    def _is_own_class(self, y: Array) -> Array:
        return np.arange(self.classes)[:, None] == y

    def varying_log_density(self, y: Array, latent: Array) -> Array:
        below_top = latent - latent.max(axis=0)
        own = below_top[y.astype(np.intp), np.arange(len(y))]
        return own - np.log(np.exp(below_top).sum(axis=0))

    def derivatives(self, y: Array, latent: Array) -> Derivatives:
        probabilities = _probabilities(latent)
        complements = _complements(probabilities)
        slope = np.where(self._is_own_class(y), complements, -probabilities)
        return Derivatives(slope, probabilities * complements / self.determinant_share)

    def hessian(self, y: Array, latent: Array, derivatives: Derivatives) -> Hessian:
        """It is scaled to the curvatures, so that it also stands in for an average of Hessians."""
        probabilities = self._is_own_class(y) - derivatives.slope
        traces = (probabilities * _complements(probabilities)).sum(axis=0)
        scaled = probabilities * (derivatives.curvature.sum(axis=0) / traces)
        scaled *= self.determinant_share
        return lambda change: scaled * (change - (probabilities * change).sum(axis=0))

    def through_curvature(self, y: Array, latent: Array, weights: Array) -> Array:
        probabilities = _probabilities(latent)
        complements = _complements(probabilities)
        of_logs = weights * (1 - probabilities / complements)
        return of_logs * complements - probabilities * (of_logs.sum(axis=0) - of_logs)

    def signal(self, targets: Array, trend: Array | float = 0.0) -> Signal:
        is_own = self._is_own_class(targets[0])
        shares = is_own.mean(axis=1, keepdims=True)
        flat = -float(entr(shares).sum())
        return Signal(is_own - shares, _VARIANCE_OF_SCORES, _VARIANCE_OF_SCORES, flat)
