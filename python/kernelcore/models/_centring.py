"""Under a linear kernel, a model with an intercept is fitted to centred points.

Far from the origin, x · y rounds away all that tells two samples apart. Moving the origin changes
only the intercept, and the weight vector then replaces the sum over samples.
"""

from typing import Any

import numpy as np

from .._types import FLOAT64, Array, Points
from ..kernels._points import cast, is_sparse
from ..linalg._dense import inner


class Centred:
    def __init__(self, points: Points) -> None:
        """The origin moves to the first sample: if sparse, in the columns that hold no zero."""
        self.points = cast(points, FLOAT64).copy()
        self.origin = self.points[:1].copy()
        if not is_sparse(points):
            self.points -= self.origin
            return
        columns, counts = np.unique(points.indices, return_counts=True)
        full = columns[counts == points.shape[0]]
        self.origin.data[~np.isin(self.origin.indices, full)] = 0
        self.origin.eliminate_zeros()
        self.points.data[np.isin(points.indices, full)] -= np.tile(
            self.origin.data, points.shape[0]
        )

    def weights(self, coef: Array, total: float = 0) -> Any:
        """``Σ_i coef[k, i] x_i`` as row k, for rows of `coef` that add up to `total`."""
        if not is_sparse(self.points):
            return inner(np.ascontiguousarray(coef), self.points.T) + total * self.origin
        weights = type(self.points)(coef) @ self.points
        return weights + total * self.origin if total else weights

    def along(self, vectors: Points) -> Array:
        """The product of each row with the origin."""
        return np.asarray((vectors * self.origin).sum(axis=1)).ravel()
