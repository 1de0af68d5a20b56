"""From what `GaussianProcess` is given to observations, and from their fit to its attributes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from ..._input.origins import FAR
from ..._runtime.stored import Stored
from ..._runtime.types import Array, Samples
from ...matrices._sources import ScaledSource, Source
from ...optimise._space import Space
from .._centring import centred_if_far, has_linear_terms, reduction_of
from ._observations import Observations
from ._process import Process
from ._settings import Settings
from .inference._choice import Route, is_exact
from .inference._inference import Fit
from .inference._restricted import USUAL_VAGUENESS
from .inference.laplace._fixed_effects import with_fixed_effects
from .inference.laplace._inference import Options
from .likelihoods._family import Family
from .likelihoods._gaussian import Gaussian
from .likelihoods._links import IDENTITY, LOGARITHM
from .likelihoods._lognormal import LogNormal
from .likelihoods._names import NamedLikelihood
from .posterior._local import LocalPosterior
from .posterior._series import SeriesPosterior
from .prior._outputs import Outputs

# One for all rows, one for each row, or one for each output by its label.
Noise: TypeAlias = float | Array | Mapping[Any, float]

# With more rows for each term of the trend, the restricted likelihood is not worth its work.
_MOST_RESTRICTED_ROWS_OF_TERM = 2000
_NO_RATE = -1e100  # It stands for the logarithm of zero.
_WIDEST_LOG_SPAN = 60  # Of rates and of their offsets. Exposures themselves span more.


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
    likelihood: NamedLikelihood = field(default_factory=lambda: NamedLikelihood("gaussian", {}))
    offsets: Array | None = None
    variational: bool = False
    outputs: Outputs | None = None
    restricted: bool = False  # Whether a search was to maximise the restricted likelihood.
    bounds: dict[str, Any] | None = None  # Those of the search, or None if there was none.
    amplitude: float = 1.0  # Of a precomputed kernel.

    def refitting(self) -> Settings:
        """For conditioning on other rows in the same way."""
        route = Route(self.neighbours, self.neighbours)
        laplace, was_tuned = Options(corrects=self.variational), self.bounds is not None
        return Settings(route, self.exact_mean, laplace=laplace, was_tuned=was_tuned)

    def space(self, process: Process) -> Space:
        """The parameters of the fitted process that were tuned."""
        parameters = process.parameters()
        bounds = dict.fromkeys(parameters, "fixed") if self.bounds is None else self.bounds
        return Space(parameters, {name: own for name, own in bounds.items() if name in parameters})

    def check(self) -> None:
        likelihood = self.likelihood
        if likelihood.needs_laplace and self.y.ndim == 2 and self.y.shape[1] > 1:
            raise ValueError(
                f"likelihood={likelihood.name!r} takes one target, and y has {self.y.shape[1]}. "
                "Fit a model to each."
            )
        if self.normalize and likelihood.needs_laplace and likelihood.kind.link is not IDENTITY:
            raise ValueError(
                f"normalize_y would take y out of the range of likelihood={likelihood.name!r}. "
                "Leave it off: the trend gives f its level."
            )
        if self.outputs:
            self._check_outputs()
        likelihood.check(self.y, self.weights)
        if self.offsets is not None and likelihood.kind.link is LOGARITHM:
            log_rates = self.log_rates()
            positive = log_rates[log_rates > _NO_RATE]
            spans = np.ptp(positive) if positive.size else 0, np.ptp(self.offsets)
            if min(spans) > _WIDEST_LOG_SPAN:
                raise ValueError(
                    f"offset spans {spans[1]:.3g}, so the rates differ by a factor of "
                    f"exp({spans[0]:.3g}). Pass the logarithm of the exposure."
                )

    def _check_outputs(self) -> None:
        if self.y.ndim == 2:
            raise ValueError("With outputs, y must be a vector that has all variables' values.")
        if self.normalize:
            raise ValueError("With outputs, each variable has its scale. Omit normalize_y.")
        if self.likelihood.needs_laplace and self.likelihood.shown(1.0):
            raise ValueError(
                f"likelihood={self.likelihood.name!r} has one set of parameters for all rows, so "
                "it takes no outputs. Use Coregional without outputs, or another likelihood."
            )

    def log_rates(self) -> Array:
        """What each row of positive weight suggests for f under a logarithmic link, by target."""
        rows = np.flatnonzero(self.weights)
        logs = np.log(self.y[rows].reshape(len(rows), -1))
        return np.maximum(
            logs if self.offsets is None else logs - self.offsets[rows, None], _NO_RATE
        )

    @property
    def typical_weight(self) -> float:
        weights = self.weights
        return float(np.median(weights[weights > 0]) if np.ptp(weights) else weights[0])

    def extended(self, y: Array, weights: Array, offsets: Array | None) -> "Training":
        if y.shape[1:] != self.y.shape[1:]:
            expected = (len(y), *self.y.shape[1:])
            raise ValueError(f"y must have shape {expected}, as in fit, and has {y.shape}.")
        self.likelihood.check(y, weights)
        if offsets is not None or self.offsets is not None:
            old = np.zeros(len(self.y)) if self.offsets is None else self.offsets
            offsets = np.concatenate([old, np.zeros(len(y)) if offsets is None else offsets])
        weights = np.concatenate([self.weights, weights])
        return replace(self, y=np.concatenate([self.y, y]), weights=weights, offsets=offsets)

    def _modelled(self, rows: Array) -> tuple[Array, Array | float]:
        """The targets as inference sees them, and any offsets that could not be taken out."""
        y = np.log(self.y[rows]) if self.likelihood.kind is LogNormal else self.y[rows]
        if self.offsets is None:
            return y, 0.0
        if self.likelihood.needs_laplace and self.likelihood.kind.link is not IDENTITY:
            return y, self.offsets[rows]
        return (y.T - self.offsets[rows]).T, 0.0

    def pose(self, source: Source, samples: Samples, noise: Noise) -> tuple[Observations, Process]:
        """For the rows of positive weight alone."""
        rows, is_measured = np.flatnonzero(self.weights), isinstance(noise, np.ndarray)
        samples = source.training_subset(samples, rows)
        likelihood: Gaussian | Family
        if self.outputs and not (isinstance(noise, np.ndarray) or self.likelihood.needs_laplace):
            groups = self.outputs.groups(samples)
            likelihood = Gaussian(self.outputs.noises(noise), self.weights[rows], groups)
        else:
            assert not isinstance(noise, Mapping)
            likelihood = self.likelihood.for_fit(noise, self.weights).subset(rows)
        y, offsets = self._modelled(rows)
        observations = Observations.of(
            samples,
            y,
            weights=self.weights[rows],
            normalize=self.normalize,
            trend=self.trend,
            kernel=source.kernel,
            outputs=self.outputs,
            shares_scale=is_measured,
            detrends=not self.likelihood.needs_laplace,
        )
        observations.has_all_rows, observations.offsets = len(rows) == len(self.y), offsets
        terms = len(observations.terms)
        has_few_rows = terms < len(rows) <= _MOST_RESTRICTED_ROWS_OF_TERM * terms
        observations.vagueness = USUAL_VAGUENESS if self.restricted and has_few_rows else 0.0
        if isinstance(likelihood, Family):
            observations = with_fixed_effects(observations, likelihood)
        elif is_measured:  # It is in the units of y.
            variance = likelihood.variance / observations.scales[0] ** 2
            likelihood = replace(likelihood, variance=variance)
        if self.factors is not None:
            observations = observations.rescaled(self.factors)
        return observations, Process(source, likelihood)

    def _fitted_noise(self, process: Process, observations: Observations, given: Noise) -> Noise:
        if isinstance(process.likelihood, Family):
            return process.likelihood.noise
        if self.outputs and process.noise.groups:
            return self.outputs.by_label(process.noise.variance)
        if not isinstance(given, np.ndarray):
            return process.noise.variance
        variances = given.copy()
        variances[self.weights > 0] = process.noise.variance * observations.scales[0] ** 2
        return variances

    def attributes(self, fit: Fit, observations: Observations, noise: Noise) -> dict[str, Any]:
        """Those of the fitted model. `noise` is as it was given, for rows of weight zero too."""
        source, noise = fit.process.source, self._fitted_noise(fit.process, observations, noise)
        rows, scales = np.flatnonzero(self.weights), fit.posterior.scales
        likelihood, evidence = self.likelihood.like(fit.process.likelihood), fit.evidence
        if likelihood.kind is LogNormal:  # The density of y is that of its logarithm, over y.
            evidence -= float(np.log(self.y[rows]).sum())
        trend_coef = _trend_in_own_terms(fit, observations).T * scales
        is_vector = self.y.ndim == 1
        if self.outputs:
            trend_coef = trend_coef.reshape(len(self.outputs.labels), -1).T
        amplitude = source.amplitude if isinstance(source, ScaledSource) else 1.0
        attributes = {
            "noise_": noise,
            "likelihood_": likelihood.name,
            "likelihood_params_": likelihood.shown(noise),
            "log_marginal_likelihood_": evidence,
            "intercept_": observations.means[0] if is_vector else observations.means,
            "trend_coef_": trend_coef[:, 0] if is_vector and not self.outputs else trend_coef,
            "neighbors_": self.neighbours if isinstance(fit.posterior, LocalPosterior) else None,
            "_origin": source.origin,
            "_posterior": fit.posterior,
            "_training": replace(self, likelihood=likelihood, amplitude=amplitude),
        }
        if fit.coef is not None:
            coef = np.zeros((len(scales), len(self.y)))
            coef[:, rows] = fit.coef * scales[:, None]
            coef *= amplitude  # The user's matrices lack it.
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
