"""The trend by itself, as a generalised linear model, from which the search for a mode begins.

Its coefficients have a flat prior, unless the data would then drive one to infinity: all counts are
zero in some category, or a term separates the classes. The kernel cannot change that, since its own
part is penalised. Only then do they get a weak Gaussian prior, about a level that suits the data.

An effect is measured by its mean square over the rows that tell of it, weighted by their leverages.
That is the same for a constant, a rare category and a slope, in any units.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ....._runtime.errors import NotDefinite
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


def _regression(observations: Observations, likelihood: Likelihood) -> _Regression:
    (y,), terms = observations.targets, observations.terms
    leverages = np.sum((terms / lengths(terms)[:, None]) ** 2, axis=0)
    metric = inner(terms * leverages, terms) / likelihood.unit**2
    coef, latent = np.zeros(len(terms)), observations.offsets + np.zeros(len(y))
    densities = likelihood.varying_log_density(y, latent)
    for _ in range(_MOST_STEPS):
        slope, curvature = likelihood.derivatives(y, latent)
        information = finite(inner(terms * curvature, terms))
        factor = factor_in_place(information + _RIDGE * metric, shift=0)
        step = factor._solve_rows(inner(slope[None], terms))[0]
        change = np.einsum("i,ij->j", step, terms)
        if np.abs(change).max() < _SETTLED * likelihood.unit:
            break
        for share in 0.5 ** np.arange(_MOST_HALVINGS):
            trial = likelihood.varying_log_density(y, latent + share * change)
            if (trial - densities).sum() >= 0:
                coef, latent, densities = coef + share * step, latent + share * change, trial
                break
    try:
        if likelihood.is_discrete:
            factor_in_place(information - metric / _UNBOUNDED_DEVIATION**2, shift=0)
    except NotDefinite:
        return _Regression(np.zeros(len(terms)), metric / _DEVIATION_OF_PRIOR**2)
    return _Regression(coef, np.zeros_like(metric))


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
