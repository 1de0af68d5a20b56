"""Conditions a fitted dense process on more rows, in time that is quadratic in all of them."""

from typing import Any

import numpy as np

from ..._runtime.types import FLOAT64, Samples
from ...engines._protocol import all_entries
from ...linalg._bordered import BorderedFactor
from ...linalg._cholesky import rounding_floors
from ...matrices._dense import row_dots
from ...matrices._kept import KeptPoints
from ...matrices._sources import Source
from ._dense import Solution
from ._fitting import Fit
from ._observations import Observations
from ._prior import Prior
from ._state import Training

_ADVICE = "Add fewer rows at once."
_ROUNDING = 1e-12  # Of a row's noise as the factor gives it, relative to the row's variance.


def recovered_training(model: Any, source: Source, samples: Samples) -> Training:
    """Rebuild the targets and weights of a dense model that was stored in formats 1 to 4.

    Those formats did not store them, but they follow from the factor and the coefficients.
    """
    variances = row_dots(model._factor, model._factor)
    noise = variances - source.matrix(samples, FLOAT64).diagonal()
    noise = np.where(abs(noise - model.noise_) > _ROUNDING * variances, noise, model.noise_)
    y = model._mean_at(source, samples) + (noise * model.dual_coef_.T).T
    weights = np.divide(model.noise_, noise, np.ones_like(noise), where=noise > 0)
    return Training(y, weights, model.normalize_y, exact_mean=False)


def extend(factor: BorderedFactor, observations: Observations, prior: Prior) -> Fit:
    """Extend the factor of the earlier rows to all the observations, and solve with it.

    It raises a LinAlgError if the new rows make the matrix singular.
    """
    samples, n = observations.samples, len(factor)
    noise = prior.noise.of_rows(samples.shape[0])[n:]
    cross = all_entries(
        prior.source.cross(samples[n:], samples[:n], FLOAT64, KeptPoints()), _ADVICE
    )
    corner = all_entries(prior.source.matrix(samples[n:], FLOAT64), _ADVICE)
    floors = rounding_floors(corner, noise, samples.shape[0])
    np.einsum("ii->i", corner)[:] += noise
    factor, halfway = factor.extended(cross, corner, floors, observations.values)
    solution = Solution.of(observations, factor.backward(halfway), factor.logdet())
    return Fit.dense(prior, samples, solution, factor)
