"""Observations as the search for tables sees them: as values with Gaussian noise.

Other likelihoods get such *sites* by expectation propagation (Minka, 2001). Each step of the search
inverts the covariance anyway, which gives every row's forecast from the others. So the sites settle
while the kernel does, at no further factorisation, and with them held fixed the gradient of the
evidence is that of a regression.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from ...._runtime.types import Array
from ..likelihoods._family import Family
from ..likelihoods._gaussian import Gaussian
from ..likelihoods._likelihood import Likelihood

_DAMPING = 0.8  # The share of the way that a site moves in one step.
_LEAST_PRECISION, _MOST_PRECISION = 1e-3, 1e6  # Of a site, over that of the row's forecast.
_STEP = 0.02  # Of a difference: in standard deviations, or in the logarithm of a parameter.


class Sites(ABC):
    """Those of one block of rows. `names` are the likelihood's free parameters."""

    def __init__(self, rows: Array, names: Sequence[str]) -> None:
        self.rows, self.names = rows, names

    @abstractmethod
    def observed(self, likelihood: Likelihood) -> tuple[Array, Array]:
        """A row of values for each target, and the noise variances."""

    @abstractmethod
    def learn(self, likelihood: Likelihood, solved: Array, precisions: Array) -> Array:
        """Hear C⁻¹ times the values, and the diagonal of C⁻¹.

        It returns each row's share of the evidence's slope in the logarithm of each parameter.
        """


class GaussianSites(Sites):
    def __init__(self, rows: Array, names: Sequence[str], targets: Array, jitter: float) -> None:
        super().__init__(rows, names)
        self._targets, self._jitter = np.ascontiguousarray(targets[:, rows]), jitter

    def observed(self, likelihood: Likelihood) -> tuple[Array, Array]:
        assert isinstance(likelihood, Gaussian)
        return self._targets, likelihood.subset(self.rows).variances(len(self.rows)) + self._jitter

    def learn(self, likelihood: Likelihood, solved: Array, precisions: Array) -> Array:
        noise = self.observed(likelihood)[1] - self._jitter
        shares = noise * (solved**2 - precisions).sum(axis=0) / 2
        return shares[None][: len(self.names)]


class PropagatedSites(Sites):
    def __init__(self, rows: Array, names: Sequence[str], y: Array, offsets: Array | float) -> None:
        super().__init__(rows, names)
        self._y, self._offsets = y[rows], np.broadcast_to(offsets, len(y))[rows]
        self._precisions, self._weighted = np.zeros((2, len(rows)))

    def _log_forecasts(self, likelihood: Likelihood, means: Array, variances: Array) -> Array:
        assert isinstance(likelihood, Family)
        own = likelihood.subset(self.rows)
        return own._log_predictive(self._y, means + self._offsets, variances)

    def move(self, likelihood: Likelihood, means: Array, variances: Array, share: float) -> None:
        """Towards those under which these forecasts get the moments of their true posteriors."""
        step = _STEP * np.sqrt(variances)
        below, middle, above = (
            self._log_forecasts(likelihood, means + side * step, variances) for side in (-1, 0, 1)
        )
        slopes = (above - below) / (2 * step)
        shrinkage = (2 * middle - above - below) / _STEP**2  # Of the variance, by the observation.
        ratios = shrinkage / np.maximum(1 - shrinkage, 1 / _MOST_PRECISION)
        precisions = np.maximum(ratios, _LEAST_PRECISION) / variances
        weighted = precisions * means + slopes * (1 + precisions * variances)
        self._precisions += share * (precisions - self._precisions)
        self._weighted += share * (weighted - self._weighted)

    def observed(self, likelihood: Likelihood) -> tuple[Array, Array]:
        return (self._weighted / self._precisions)[None], 1 / self._precisions

    def learn(self, likelihood: Likelihood, solved: Array, precisions: Array) -> Array:
        (values,), noise = self.observed(likelihood)
        means = values - solved[0] / precisions
        variances = np.maximum(1 / precisions - noise, noise / _MOST_PRECISION)
        self.move(likelihood, means, variances, _DAMPING)

        def log_forecasts(name: str, step: float) -> Array:
            value = likelihood.parameters()[name].value.item() * math.exp(step)
            return self._log_forecasts(likelihood.with_values({name: value}), means, variances)

        rises = [log_forecasts(name, _STEP) - log_forecasts(name, -_STEP) for name in self.names]
        return np.reshape(rises, (-1, len(means))) / (2 * _STEP)
