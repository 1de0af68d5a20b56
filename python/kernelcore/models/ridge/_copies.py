"""Rows that repeat both a sample and its target, which leave-one-out has to leave out together.

A copy that stays in gives its row away, so the best penalty would seem to be none.
"""

from typing import NamedTuple

import numpy as np

from ..._estimator.distances import row_hashes
from ..._input.samples import is_numeric
from ..._runtime.types import Array, Samples


class Copies(NamedTuple):
    firsts: Array  # The first row of each set of copies, in rising order.
    sets: Array  # For each row, the place of its set among those.

    @classmethod
    def none(cls, n: int) -> "Copies":
        return cls(np.arange(n), np.arange(n))

    @classmethod
    def among(cls, samples: Samples, targets: Array) -> "Copies":
        """There are none unless most repeats of a sample repeat its targets too.

        Otherwise equal targets are a coincidence, as between two measurements that were rounded.
        """
        n = len(targets)
        if not is_numeric(samples):
            return cls.none(n)
        sites = row_hashes(samples)
        repeats = n - len(np.unique(sites))
        if not repeats:
            return cls.none(n)
        keys = np.column_stack([sites, row_hashes(targets)])
        _, firsts, sets = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        if len(firsts) < 2 or 2 * (n - len(firsts)) <= repeats:
            return cls.none(n)
        return cls(*np.unique(firsts[sets.ravel()], return_inverse=True))
