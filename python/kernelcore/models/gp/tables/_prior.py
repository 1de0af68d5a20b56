"""The prior on the logarithms of the weights, which keeps many columns from fitting the noise.

Within each kind, the weights are drawn towards their common mean, which is itself nearly free.

For measurements, the amplitude of the interactions is held near a share of the targets' variance.
Left free, it grows together with the length scales until the function is nearly linear in a few
columns, and then goes on rising where the data end. Log-odds and log-rates have no such known size.
"""

from typing import NamedTuple

import numpy as np

from ...._runtime.types import Array
from ....kernels.tables._features import Features

# The expected sums of the weights. Those of the variances are shares of the signal's.
_INTERACTIONS, _SMOOTH, _ROUGH, _ADDITIVE = 0.25, 0.3, 0.2, 0.5
# Standard deviations of logarithms: within a kind, of a kind's mean, and of the amplitude.
_WITHIN_KIND, _OF_KIND, _OF_HELD, _OF_FREE = 1.5, 2.0, 0.1, 5.0
_REACH = 16.0  # No logarithm moves further from its mean.


class Prior(NamedTuple):
    mean: Array
    precision: Array

    @classmethod
    def of(cls, features: Features, variance: float, *, is_discrete: bool) -> "Prior":
        count = len(features.columns)
        sizes = [1, features.smooth, count, count]
        means = [_INTERACTIONS * variance, _SMOOTH, _ROUGH, _ADDITIVE * variance]
        mean = np.log(np.array(means) / [1, count, count, count]).repeat(sizes)
        precision = np.zeros((len(mean), len(mean)))
        precision[0, 0] = (_OF_FREE if is_discrete else _OF_HELD) ** -2
        for end, size in zip(np.cumsum(sizes)[1:], sizes[1:], strict=True):
            if size:
                within = (np.eye(size) - 1 / size) / _WITHIN_KIND**2
                precision[end - size : end, end - size : end] = within + (size * _OF_KIND) ** -2
        return cls(mean, precision)

    @property
    def bounds(self) -> Array:
        return np.array([self.mean - _REACH, self.mean + _REACH])
