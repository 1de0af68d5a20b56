"""Densities and quantiles of an observation, averaged over its Gaussian latent value.

Either may be far narrower than the other: a count of a million pins its rate to a thousandth, and a
count of zero only bounds it. So the nodes follow whichever is narrower. They form the leading axis
of an array, and no row's result depends on another row.
"""

import math
from typing import Protocol

import numpy as np
from scipy.special import ndtr, ndtri

from ...._runtime.types import Array
from ._likelihood import Derivatives

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(20)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()
_TRAPEZOID_NODES = np.linspace(0, 1, 128)[:, None]
_NEGLIGIBLE_FALL = 25.0  # The integrand is cut off once its logarithm has fallen by so much.
_LEAST_VARIANCE = 1e-20  # Of a latent value, in the squared width of an observation.
_MOST_STEPS = 200
_SETTLED = 1e-9  # Of a quantile's probability, in standard normal units.
_NEAR_MODE = 0.1  # In standard deviations of the integrand.
_LARGEST_COUNT = 1e300


class Observed(Protocol):
    """What this file needs of a `Family`."""

    @property
    def is_discrete(self) -> bool: ...
    def subset(self, rows: Array) -> "Observed": ...
    def guess(self, y: Array) -> Array | None: ...
    def varying_log_density(self, y: Array, latent: Array) -> Array: ...
    def log_normaliser(self, y: Array) -> Array | float: ...
    def derivatives(self, y: Array, latent: Array) -> Derivatives: ...
    def cdf(self, y: Array, latent: Array) -> Array: ...
    def threshold(self, y: Array, probability: Array) -> Array: ...
    def width(self, y: Array) -> Array | float: ...
    def from_steps(self, steps: Array) -> Array: ...
    def to_steps(self, latent: Array) -> Array: ...


def _mode(family: Observed, y: Array, means: Array, variances: Array) -> tuple[Array, Array]:
    """Of the integrand, with its standard deviation there. Newton's steps stay within a bracket."""
    low, high = np.full(len(y), -np.inf), np.full(len(y), np.inf)
    guess, own_variances = family.guess(y), family.width(y) ** 2
    latent = means + (guess - means) * variances / (variances + own_variances)
    longest = np.ones(len(y))
    for _ in range(_MOST_STEPS):
        slope, curvature = family.derivatives(y, latent)
        slope, curvature = slope - (latent - means) / variances, curvature + 1 / variances
        deviations, step = curvature**-0.5, np.clip(slope / curvature, -longest, longest)
        is_open = np.abs(slope) * deviations > _NEAR_MODE
        if not is_open.any():
            break
        low, high = np.where(slope > 0, latent, low), np.where(slope < 0, latent, high)
        is_inside = (low < latent + step) & (latent + step < high)
        latent = np.where(is_open, np.where(is_inside, latent + step, (low + high) / 2), latent)
        longest *= 2
    return latent, deviations


def log_predictive(family: Observed, y: Array, means: Array, variances: Array) -> Array:
    """For a log-concave family, by the trapezoid rule over all that is not negligible."""
    variances = np.maximum(variances, _LEAST_VARIANCE * family.width(y) ** 2)

    def height(latent: Array) -> Array:
        return family.varying_log_density(y, latent) - (latent - means) ** 2 / (2 * variances)

    mode, deviations = _mode(family, y, means, variances)
    top = height(mode)

    def end(direction: int) -> Array:
        reach = np.minimum(deviations * math.sqrt(2 * _NEGLIGIBLE_FALL), 1)
        for _ in range(_MOST_STEPS):
            is_short = height(mode + direction * reach) > top - _NEGLIGIBLE_FALL
            if not is_short.any():
                break
            reach[is_short] *= math.sqrt(2)
        return mode + direction * reach

    low, high = end(-1), end(1)
    area = sum(np.exp(height(low + (high - low) * _TRAPEZOID_NODES) - top))
    area *= (high - low) / (len(_TRAPEZOID_NODES) - 1) / np.sqrt(2 * math.pi * variances)
    return top + np.log(area) + family.log_normaliser(y)


def probabilities(family: Observed, y: Array, means: Array, deviations: Array) -> Array:
    """Of at most y. That is also the chance that f lies below a random threshold."""
    is_narrow = deviations <= family.width(y)
    narrow, wide = np.flatnonzero(is_narrow), np.flatnonzero(~is_narrow)
    at_nodes, nodes = np.empty((len(_NODES), len(y))), _NODES[:, None]
    latent = means[narrow] + deviations[narrow] * nodes
    at_nodes[:, narrow] = family.subset(narrow).cdf(y[narrow], latent)
    thresholds = family.subset(wide).threshold(y[wide], ndtr(nodes))
    at_nodes[:, wide] = ndtr((thresholds - means[wide]) / deviations[wide])
    return np.minimum(sum(_WEIGHTS[:, None] * at_nodes), 1)


def quantiles(family: Observed, levels: Array, means: Array, deviations: Array) -> Array:
    """It strides out until it has a bracket, and then narrows that by secants and by halves.

    A miss is measured in standard normal units, in which it is nearly linear.
    """
    count, aims, is_discrete = len(means), ndtri(levels), family.is_discrete
    spreads = np.hypot(deviations, np.minimum(family.width(_typical(family, means)), 1e150))
    if is_discrete:
        spreads = np.minimum(spreads, deviations + 1)
    trials = np.minimum(family.to_steps(means + aims * spreads), _LARGEST_COUNT)
    strides = np.abs(family.to_steps(means + (aims - 0.25) * spreads) - trials)
    if is_discrete:
        trials, strides = np.floor(trials), np.ceil(np.minimum(strides + 0.5, _LARGEST_COUNT))
    # The quantile lies above the first row of `ends`, and not above the second.
    ends, misses = np.tile([[-np.inf], [np.inf]], (2, 1, count))
    if is_discrete:
        ends[0] = -1

    rows = np.arange(count)
    for step in range(_MOST_STEPS):
        some = family.subset(rows)
        found = probabilities(some, some.from_steps(trials), means[rows], deviations[rows])
        miss = ndtri(found) - aims[rows]
        is_found = np.zeros(len(rows), bool) if is_discrete else np.abs(miss) < _SETTLED
        sides = ((miss >= 0) | is_found).astype(int)
        ends[sides, rows], misses[sides, rows] = trials, miss
        low, high = ends[:, rows]
        is_found |= high - low <= np.maximum(is_discrete, 4 * np.spacing(np.abs(trials)))
        rows = rows[~is_found]
        if not rows.size:
            break
        trials = _next_trials(ends[:, rows], misses[:, rows], strides[rows], halves=step % 4 == 3)
        if is_discrete:
            trials = np.clip(np.floor(trials), ends[0, rows] + 1, ends[1, rows] - 1)
        strides *= 2
    return family.from_steps(ends[1])


def _typical(family: Observed, latent: Array) -> Array:
    return family.from_steps(np.minimum(family.to_steps(latent), _LARGEST_COUNT))


def _next_trials(ends: Array, misses: Array, strides: Array, *, halves: bool) -> Array:
    (low, high), shares = ends, misses[0] / (misses[0] - misses[1])
    shares = np.where(np.isfinite(misses).all(axis=0) & (not halves), shares, 0.5)
    has_low = np.isfinite(misses[0]) | (high - strides <= low)
    inside = np.where(has_low, low + shares * (high - low), high - strides)
    return np.where(np.isfinite(high), inside, low + strides)
