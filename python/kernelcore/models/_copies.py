"""Rows that repeat both a sample and its target, as after resampling.

A copy gives its row away. So it would seem that there is no noise, and that no penalty is best.
"""

from typing import NamedTuple

import numpy as np

from .._estimator.distances import row_hashes
from .._input.samples import is_numeric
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
        if not is_numeric(samples) or np.diff(np.sort(hashes := row_hashes(samples))).all():
            return cls.none(n)
        _, firsts, sites = np.unique(hashes, return_index=True, return_inverse=True)
        leaders, counts = firsts[sites], np.bincount(sites)
        is_pure = np.bincount(sites, (targets != targets[leaders]).any(axis=1)) == 0
        if is_pure[counts > 1].mean() < _LEAST_PURE_SHARE:
            return cls.none(n)
        return cls(*np.unique(np.where(is_pure[sites], leaders, np.arange(n)), return_inverse=True))

    def are_levels(self) -> bool:
        """Whether new samples will repeat these, so that to leave out a whole set misleads."""
        return len(self.firsts) < max(_LEAST_SAMPLES, len(self.sets) / _MOST_ROWS_OF_SAMPLE)
