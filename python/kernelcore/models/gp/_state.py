"""From what `GaussianProcess` is given to a solver's problem, and from its fit to attributes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._input.origins import FAR
from ..._input.samples import copied
from ..._runtime.types import Array, Samples
from ...matrices._sources import ScaledSource, Source
from .._centring import centred_if_far, has_linear_terms, reduction_of
from ._fitting import Fit
from ._observations import Observations
from ._prior import Noise, Prior


@dataclass
class Training:
    """What a model was fitted to beside its samples, and the arguments that a refit would need."""

    y: Array
    weights: Array
    normalize: bool
    exact_mean: bool
    factors: Array | None = None  # By which a search has divided the targets.
    confines_trend: bool = False  # As in `Observations`.

    def extended(self, y: Array, weights: Array) -> "Training":
        if y.shape[1:] != self.y.shape[1:]:
            expected = (len(y), *self.y.shape[1:])
            raise ValueError(f"y must have shape {expected}, as in fit, and has {y.shape}.")
        y, weights = np.concatenate([self.y, y]), np.concatenate([self.weights, weights])
        return replace(self, y=y, weights=weights)


def pose(
    source: Source,
    samples: Samples,
    training: Training,
    noise: Noise,
    trend: Any,
    *,
    centres: bool = True,
    neighbours: int | None = None,
) -> tuple[Observations, Prior]:
    """State the problem for a solver, using only the rows of positive weight.

    Beside a trend that has a constant, the origin of the kernel's linear terms changes no forecast.
    So if it `centres`, that is moved among the samples where they lie far from zero. With
    `neighbours` it always is, since they leave a trend too little to make up for any offset.
    """
    rows = np.flatnonzero(training.weights)
    used, noise = source.training_subset(samples, rows), noise.weighted(training.weights, rows)
    is_measured = isinstance(noise.variance, np.ndarray)
    observations = Observations.of(
        used,
        training.y[rows],
        training.weights[rows],
        training.normalize,
        trend,
        kernel=source.kernel,
        shares_scale=is_measured,
    )
    if is_measured:  # It is in the units of y.
        noise = replace(noise, variance=noise.variance / observations.scales[0] ** 2)
    if centres and has_linear_terms(source) and observations.constant() is not None:
        is_exact = neighbours is None or neighbours >= len(rows) - 1
        source = centred_if_far(source, used, FAR if is_exact else 0)
    observations.confines_trend = training.confines_trend
    if training.factors is not None:
        observations = observations.rescaled(training.factors)
    return observations, Prior(source, noise)


def _lifts(fit: Fit, observations: Observations) -> Array | float:
    """What the move of the origin has added to the coefficients of the design."""
    if fit.coef is None or fit.prior.source.origin is None:
        return 0.0
    lifts = reduction_of(fit.prior.source, observations.samples, fit.coef).lift
    constant = observations.constant()
    return 0.0 if constant is None else np.reshape(lifts, (-1, 1)) * constant


def fitted_state(
    fit: Fit, observations: Observations, training: Training, noise: Noise
) -> dict[str, Any]:
    """The attributes of the fitted model, as plain arrays.

    `noise` is the noise as the user gave it, which also covers the rows of weight zero.
    """
    y, rows, variance = training.y, np.flatnonzero(training.weights), fit.prior.noise.variance
    if isinstance(noise.variance, np.ndarray):
        variance = noise.variance.copy()
        variance[rows] = fit.prior.noise.variance * observations.scales[0] ** 2
    if fit.factors is not None:
        observations = observations.rescaled(fit.factors)
        training = replace(training, factors=fit.factors)
    scales, trend = observations.scales, observations.start + fit.estimate.coef
    public_trend = observations.design.public(trend - _lifts(fit, observations)).T * scales
    state = {
        "noise_": variance,
        "log_marginal_likelihood_": fit.likelihood,
        "intercept_": observations.means if y.ndim == 2 else observations.means[0],
        "trend_coef_": public_trend if y.ndim == 2 else public_trend[:, 0],
        "_origin": fit.prior.source.origin,
        "_scales": scales,
        "_training": vars(training),
        "_factor": fit.factor and fit.factor.base,
        "_border": fit.factor and fit.factor.border,
        "_near": fit.near,
        "_centres": copied(fit.centres) if fit.centres.shape[0] < len(y) else None,
        "_design": vars(observations.design) if observations.design.kind is not None else None,
        "_trend_coef": trend,
        "_trend_factor": fit.estimate.factor(),
        "_design_coef": None if fit.design_coef is None else fit.design_coef.copy(),
    }
    if fit.coef is not None:
        coef = np.zeros((len(scales), len(y)))
        coef[:, rows] = fit.coef * scales[:, None]
        if isinstance(fit.prior.source, ScaledSource):  # The user's matrices lack the amplitude.
            coef *= fit.prior.source.amplitude
        state["dual_coef_"] = coef.T.reshape(y.shape)
    return state
