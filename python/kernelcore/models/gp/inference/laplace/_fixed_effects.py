"""The trend by itself, as a generalised linear model, from which the search for a mode begins.

Its coefficients have a flat prior, unless the data would then drive one to infinity: all counts are
zero in some category, or a term separates the classes. The kernel cannot change that, since its own
part is penalised. Only those effects get a weak Gaussian prior. It is centred on their estimate
under the same prior about the overall level. Were it left about that level, a search would widen
the kernel to take the strain off it.

An effect is measured by its mean square over the rows that tell of it, weighted by their leverages.
That is the same for a constant, a rare category and a slope, in any units.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.linalg

from ....._runtime.threads import serial_blas
from ....._runtime.types import Array
from .....linalg._cholesky import factor_in_place
from .....matrices._dense import finite, inner, lengths
from ..._observations import Observations
from ...likelihoods._family import Family
from ...likelihoods._likelihood import Likelihood
from ...likelihoods._links import IDENTITY

_DEVIATION_OF_PRIOR = 2.5  # As Gelman and others (2008) choose for logistic regression.
_UNBOUNDED_DEVIATION = 10.0  # An effect whose standard error is above this counts as infinite.
_RIDGE = 1e-8  # It keeps the steps towards infinity finite.
_MOST_STEPS, _MOST_HALVINGS = 40, 60
_SETTLED = 1e-3


class _Regression(NamedTuple):
    coef: Array
    penalty: Array  # The prior's precision that it needs.


def _fitted(
    observations: Observations, likelihood: Likelihood, coef: Array, penalty: Array, ridge: Array
) -> tuple[Array, Array]:
    """By Newton's method from `coef`, with the information there. The ridge damps its steps."""
    (y,), terms = observations.targets, observations.terms

    def heights(own: Array) -> tuple[Array, Array, float]:
        latent = observations.offsets + np.einsum("i,ij->j", own, terms)
        return latent, likelihood.varying_log_density(y, latent), float(own @ penalty @ own) / 2

    latent, densities, cost = heights(coef)
    for _ in range(_MOST_STEPS):
        slope, curvature = likelihood.derivatives(y, latent)
        information = finite(inner(terms * curvature, terms))
        factor = factor_in_place(information + penalty + ridge, shift=0)
        step = factor._solve_rows(inner(slope[None], terms) - penalty @ coef)[0]
        if np.abs(np.einsum("i,ij->j", step, terms)).max() < _SETTLED * likelihood.unit:
            break
        for share in 0.5 ** np.arange(_MOST_HALVINGS):
            trial = heights(coef + share * step)
            if (trial[1] - densities).sum() >= trial[2] - cost:
                coef, (latent, densities, cost) = coef + share * step, trial
                break
    return coef, information


@serial_blas()
def _regression(observations: Observations, likelihood: Likelihood) -> _Regression:
    terms = observations.terms
    leverages = np.sum((terms / lengths(terms)[:, None]) ** 2, axis=0)
    metric = inner(terms * leverages, terms) / likelihood.unit**2
    ridge, flat = _RIDGE * metric, np.zeros_like(metric)
    coef, information = _fitted(observations, likelihood, np.zeros(len(terms)), flat, ridge)
    if not likelihood.is_discrete:
        return _Regression(coef, flat)
    precisions, effects = scipy.linalg.eigh(information, metric)
    unbounded = effects[:, precisions < _UNBOUNDED_DEVIATION**-2]
    if not unbounded.size:
        return _Regression(coef, flat)
    measures = metric @ unbounded  # Their products with coefficients are those effects.
    penalty = measures @ measures.T / _DEVIATION_OF_PRIOR**2
    bounded = coef - unbounded @ (coef @ measures)
    return _Regression(_fitted(observations, likelihood, bounded, penalty, ridge)[0], penalty)


def trend_penalty(observations: Observations, likelihood: Likelihood) -> Array:
    """The prior's precision of the coefficients, about those in the offsets."""
    count = len(observations.terms)
    if not (count and likelihood.is_discrete):
        return np.zeros((count, count))
    return _regression(observations, likelihood).penalty


def with_fixed_effects(observations: Observations, family: Family) -> Observations:
    """With a first trend in the offsets, as Gaussian observations have theirs taken out."""
    (y,), terms = observations.targets, observations.terms
    if not len(terms):
        return observations

    def moved(own: Observations, coef: Array) -> Observations:
        values, offsets = own.values, own.offsets + np.einsum("i,ij->j", coef, terms)
        if family.link is IDENTITY:  # A large level would take the digits of the errors.
            values, offsets = np.vstack([own.targets - offsets, terms]), np.zeros(len(y))
        return replace(own, values=values, offsets=offsets, start=own.start + coef)

    level = family.level(y, observations.offsets)
    levelled = moved(observations, level * terms.sum(axis=1))
    return moved(levelled, _regression(levelled, family.suited_to(y)).coef)
