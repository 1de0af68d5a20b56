"""The prior on the logarithms of the weights, which keeps many columns from fitting the noise.

Within each kind, the weights are drawn towards their common mean, which is itself nearly free.

On many columns, the amplitude of the interactions is held near a share of the targets' variance.
Left free, it grows together with the length scales until the function is nearly linear, and then
goes on rising wherever a row is odd. Log-odds and log-rates have no such known size.

The likelihood's free parameters follow the weights, and have only bounds.
"""

import math
from typing import NamedTuple

import numpy as np

from ...._runtime.types import Array
from ....kernels.tables._features import Features
from ....optimise._space import Space
from ..likelihoods._likelihood import NOISE, Signal
from ..likelihoods._student import DEGREES

# The expected sums of the weights. Those of the variances are shares of the signal's.
_INTERACTIONS, _SMOOTH, _ROUGH, _ADDITIVE = 0.25, 0.3, 0.2, 0.5
# Standard deviations of logarithms: within a kind, of a kind's mean, and of the amplitude.
_WITHIN_KIND, _OF_KIND, _OF_HELD, _OF_FREE = 1.5, 2.0, 0.1, 5.0
_FEW_COLUMNS = 4
_REACH = 16.0  # No logarithm moves further from its mean.
_FIRST_NOISE, _LEAST_NOISE, _MOST_NOISE = 0.2, 1e-6, 100.0  # As shares of the signal's variance.
# With fewer, Student's t takes nearly all the noise for signal, and its intervals are too narrow.
_FEWEST_DEGREES = 3.0


def _precision(sizes: list[int], of_amplitude: float) -> Array:
    precision = np.zeros((sum(sizes), sum(sizes)))
    precision[0, 0] = of_amplitude**-2
    for end, size in zip(np.cumsum(sizes)[1:], sizes[1:], strict=True):
        if size:
            within = (np.eye(size) - 1 / size) / _WITHIN_KIND**2
            precision[end - size : end, end - size : end] = within + (size * _OF_KIND) ** -2
    return precision


def _of_likelihood(space: Space, signal: Signal) -> tuple[Array, Array, Array]:
    """The start and the bounds of its free parameters."""
    start, low, high = space.start.copy(), space.low.copy(), space.high.copy()
    if place := space.places.get(NOISE):
        unit = signal.variance * signal.weight
        start[place] = math.log(_FIRST_NOISE * unit)
        if NOISE not in space.asked:
            low[place], high[place] = math.log(_LEAST_NOISE * unit), math.log(_MOST_NOISE * unit)
    if DEGREES in space.free.keys() - space.asked:
        low[space.places[DEGREES]] = math.log(_FEWEST_DEGREES)
    return start.clip(low, high), low, high


class Prior(NamedTuple):
    mean: Array
    low: Array
    high: Array
    precision: Array

    @classmethod
    def of(cls, features: Features, space: Space, signal: Signal, *, is_discrete: bool) -> "Prior":
        """`space` is that of the likelihood."""
        count, variance = len(features.columns), signal.variance
        sizes = [1, features.smooth, count, count]
        sums = np.array([_INTERACTIONS * variance, _SMOOTH, _ROUGH, _ADDITIVE * variance])
        mean = np.log(sums / [1, count, count, count]).repeat(sizes)
        start, low, high = _of_likelihood(space, signal)
        is_free = is_discrete or len(np.unique(features.columns)) <= _FEW_COLUMNS
        precision = _precision(sizes, _OF_FREE if is_free else _OF_HELD)
        return cls(
            mean=np.r_[mean, start],
            low=np.r_[mean - _REACH, low],
            high=np.r_[mean + _REACH, high],
            precision=np.pad(precision, (0, len(start))),
        )
