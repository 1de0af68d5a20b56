"""From what `GaussianProcess` is given to observations, and from their fit to its attributes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._input.origins import FAR
from ..._runtime.stored import Stored
from ..._runtime.types import Array, Samples
from ...matrices._sources import ScaledSource, Source
from .._centring import centred_if_far, has_linear_terms, reduction_of
from ._observations import Observations
from ._process import Process
from .inference._choice import is_exact
from .inference._inference import Fit
from .likelihoods._gaussian import Gaussian
from .posterior._local import LocalPosterior
from .posterior._series import SeriesPosterior


@dataclass(eq=False)
class Training(Stored):
    """What a model was fitted to beside its samples, and the arguments that a refit would need."""

    y: Array
    weights: Array
    normalize: bool
    trend: Any
    neighbours: int | None
    exact_mean: bool
    factors: Array | None = None  # By which a search has divided the targets.

    def extended(self, y: Array, weights: Array) -> "Training":
        if y.shape[1:] != self.y.shape[1:]:
            expected = (len(y), *self.y.shape[1:])
            raise ValueError(f"y must have shape {expected}, as in fit, and has {y.shape}.")
        weights = np.concatenate([self.weights, weights])
        return replace(self, y=np.concatenate([self.y, y]), weights=weights)

    def pose(
        self, source: Source, samples: Samples, noise: Gaussian
    ) -> tuple[Observations, Process]:
        """For the rows of positive weight alone."""
        rows = np.flatnonzero(self.weights)
        noise = Gaussian(noise.variance, self.weights).subset(rows)
        is_measured = isinstance(noise.variance, np.ndarray)
        observations = Observations.of(
            source.training_subset(samples, rows),
            self.y[rows],
            weights=self.weights[rows],
            normalize=self.normalize,
            trend=self.trend,
            kernel=source.kernel,
            shares_scale=is_measured,
        )
        observations.has_all_rows = len(rows) == len(self.y)
        if is_measured:  # It is in the units of y.
            noise = replace(noise, variance=noise.variance / observations.scales[0] ** 2)
        if self.factors is not None:
            observations = observations.rescaled(self.factors)
        return observations, Process(source, noise)

    def attributes(self, fit: Fit, observations: Observations, noise: Gaussian) -> dict[str, Any]:
        """Those of the fitted model. `noise` is as it was given, for rows of weight zero too."""
        source, variance = fit.process.source, fit.process.noise.variance
        rows, scales = np.flatnonzero(self.weights), fit.posterior.scales
        if isinstance(noise.variance, np.ndarray):
            variance = noise.variance.copy()
            variance[rows] = fit.process.noise.variance * observations.scales[0] ** 2
        trend_coef = _trend_in_own_terms(fit, observations).T * scales
        is_vector = self.y.ndim == 1
        attributes = {
            "noise_": variance,
            "log_marginal_likelihood_": fit.evidence,
            "intercept_": observations.means[0] if is_vector else observations.means,
            "trend_coef_": trend_coef[:, 0] if is_vector else trend_coef,
            "neighbors_": self.neighbours if isinstance(fit.posterior, LocalPosterior) else None,
            "_origin": source.origin,
            "_posterior": fit.posterior,
            "_training": self,
        }
        if fit.coef is not None:
            coef = np.zeros((len(scales), len(self.y)))
            coef[:, rows] = fit.coef * scales[:, None]
            if isinstance(source, ScaledSource):  # The user's matrices lack the amplitude.
                coef *= source.amplitude
            attributes["dual_coef_"] = coef.T.reshape(self.y.shape)
            if isinstance(fit.posterior, SeriesPosterior):
                fit.posterior.note_coefficients(coef)
        return attributes


def centred(process: Process, observations: Observations, neighbours: int | None) -> Process:
    """Beside a trend that has a constant, the origin of linear terms changes no forecast.

    So it is moved among the samples where they lie far from zero. With `neighbours` it always is,
    since they leave a trend too little to make up for any offset.
    """
    if not has_linear_terms(process.source) or observations.constant() is None:
        return process
    least_spreads = FAR if is_exact(neighbours, observations.rows) else 0
    source = centred_if_far(process.source, observations.samples, least_spreads)
    return replace(process, source=source)


def _trend_in_own_terms(fit: Fit, observations: Observations) -> Array:
    """A row for each target, without what a move of the origin has added to the constant."""
    source, trend = fit.process.source, fit.posterior.trend
    coef = observations.start if trend is None else trend.coef
    if fit.coef is not None and source.origin is not None:
        lifts = reduction_of(source, observations.samples, fit.coef).lift
        if (constant := observations.constant()) is not None:
            coef = coef - np.reshape(lifts, (-1, 1)) * constant
    return observations.design.public(coef)
