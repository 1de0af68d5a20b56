"""Rows that repeat both a sample and its target, as after resampling.

A copy gives its row away. So it would seem that there is no noise, and that no penalty is best.
"""

from typing import NamedTuple

import numpy as np

from .._estimator.distances import first_equal_rows
from .._runtime.types import Array, Samples

# Rows were copied if this share of the repeated samples has a single target. Otherwise equal
# targets are a coincidence, as among labels or rounded measurements.
_LEAST_PURE_SHARE = 0.9
# Fewer distinct samples than this, or more rows for each, are the levels of a designed experiment.
_LEAST_SAMPLES, _MOST_ROWS_OF_SAMPLE = 20, 10


class Copies(NamedTuple):
    firsts: Array  # The first row of each set of copies, in rising order.
    sets: Array  # For each row, the place of its set among those.

    @classmethod
    def none(cls, n: int) -> "Copies":
        return cls(np.arange(n), np.arange(n))

    @classmethod
    def among(cls, samples: Samples, targets: Array) -> "Copies":
        """`targets` has a row for each sample."""
        n = len(targets)
        if (leaders := first_equal_rows(samples)) is None:
            return cls.none(n)
        is_pure = np.bincount(leaders, (targets != targets[leaders]).any(axis=1)) == 0
        is_repeated = np.bincount(leaders) > 1
        if np.sum(is_pure & is_repeated) < _LEAST_PURE_SHARE * is_repeated.sum():
            return cls.none(n)
        originals = np.where(is_pure[leaders], leaders, np.arange(n))
        return cls(*np.unique(originals, return_inverse=True))

    def are_levels(self) -> bool:
        """Whether new samples will repeat these, so that to leave out a whole set misleads."""
        return len(self.firsts) < max(_LEAST_SAMPLES, len(self.sets) / _MOST_ROWS_OF_SAMPLE)
