"""The variogram that a fitted process expects of a survey."""

from dataclasses import dataclass

import numpy as np

from ...._runtime.types import FLOAT64, Array
from ....engines._protocol import all_entries
from ....matrices._sources import Source
from ....stats.variogram._variogram import ModelOfSurvey
from ..likelihoods._distribution import Distribution
from ..likelihoods._links import LOGARITHM
from ._survey import Match


@dataclass
class PriorOfSurvey:
    """The prior of f at a survey's rows, and the distribution of a typical observation."""

    match: Match
    source: Source
    scale: float
    means: Array
    distribution: Distribution

    def _covariance(self, row: int, places: Array) -> Array:
        """Of f at one row, and then at the same row in other places."""
        samples = np.repeat(self.match.samples[[row]], 1 + len(places), axis=0)
        samples[1:, self.match.columns] = places
        return self.scale**2 * all_entries(self.source.matrix(samples, FLOAT64), "")

    def _semivariances(self, row: int, places: Array) -> Array:
        covariance = self._covariance(row, places)
        means = np.full(len(covariance), self.means[row])
        scatter = self.distribution.scatter(means, covariance.diagonal())
        return _of_first_pairs(self.distribution.covariance_of_means(means, covariance), scatter)

    def _under_logarithm(self, values: Array) -> ModelOfSurvey:
        """The prior's moments of exp(f) may be far beyond any in the survey, so its own stand in.

        If f has the semivariance g, exp(f) has that of ``1 - exp(-g)`` times its mean square.
        """
        # The scatter about a mean m is linear m + quadratic m².
        latent = np.log([1.0, 2.0]) - self.distribution.lift
        at_one, at_two = np.asarray(self.distribution.scatter(latent, np.zeros(2)))
        linear, quadratic = 2 * at_one - at_two / 2, at_two / 2 - at_one
        mean = values.mean()
        square = max((np.mean(values**2) - linear * mean) / (1 + quadratic), mean**2)

        def semivariances(row: int, places: Array) -> Array:
            of_f = _of_first_pairs(self._covariance(row, places), scatter=0.0)
            return linear * mean + square * (quadratic - np.expm1(-of_f))

        trend = np.exp(self.means - self.means.max())
        residuals = values - trend * mean / trend.mean() if np.ptp(trend) else None
        return ModelOfSurvey(residuals, semivariances)

    def model(self, values: Array) -> ModelOfSurvey:
        if self.distribution.link is LOGARITHM:
            return self._under_logarithm(values)
        if not np.ptp(self.means):
            return ModelOfSurvey(None, self._semivariances)
        variances = self.scale**2 * self.source.matrix(self.match.samples, FLOAT64).diagonal()
        residuals = values - self.distribution.mean(self.means, variances)
        return ModelOfSurvey(residuals, self._semivariances)


def _of_first_pairs(covariance: Array, scatter: Array | float) -> Array:
    """The semivariances of the first observation with each of the others."""
    variances = covariance.diagonal() + scatter
    return (variances[0] + variances[1:]) / 2 - covariance[0, 1:]
