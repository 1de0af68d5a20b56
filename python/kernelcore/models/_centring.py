"""Under a linear kernel, a model with an intercept is fitted to centred samples.

Far from the origin, x · y rounds away all that tells two samples apart. Moving the origin changes
only the intercept, and the weight vector then replaces the sum over samples.
"""

from typing import Any

import numpy as np

from .._input.samples import cast, is_sparse
from .._runtime.types import FLOAT64, Array, Samples
from ..matrices._dense import inner


class Centred:
    def __init__(self, samples: Samples) -> None:
        """The origin moves to the first sample: if sparse, in the columns that hold no zero."""
        self.samples = cast(samples, FLOAT64).copy()
        self.origin = self.samples[:1].copy()
        if not is_sparse(samples):
            self.samples -= self.origin
            return
        columns, counts = np.unique(samples.indices, return_counts=True)
        full = columns[counts == samples.shape[0]]
        self.origin.data[~np.isin(self.origin.indices, full)] = 0
        self.origin.eliminate_zeros()
        self.samples.data[np.isin(samples.indices, full)] -= np.tile(
            self.origin.data, samples.shape[0]
        )

    def weights(self, coef: Array, total: float = 0) -> Any:
        """``Σ_i coef[k, i] x_i`` as row k, for rows of `coef` that add up to `total`."""
        if not is_sparse(self.samples):
            return inner(np.ascontiguousarray(coef), self.samples.T) + total * self.origin
        weights = type(self.samples)(coef) @ self.samples
        return weights + total * self.origin if total else weights

    def along(self, vectors: Samples) -> Array:
        """The product of each row with the origin."""
        return np.asarray((vectors * self.origin).sum(axis=1)).ravel()
