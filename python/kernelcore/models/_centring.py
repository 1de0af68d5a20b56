"""Under a kernel with linear terms, a model with an intercept is fitted about one of its samples.

Far from the origin, x · y rounds away all that tells two samples apart. Where the coefficients add
up to zero, moving the origin to o changes only the intercept:

    Σ a_i x_i · x  =  Σ a_i (x_i - o) · (x - o)  +  Σ a_i (x_i - o) · o

The last sum is the fit's lift.
"""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from .._input.forms import is_sparse
from .._input.samples import cast, is_numeric
from .._runtime.types import FLOAT64, Array, DType, Samples
from ..kernels._dot import Linear
from ..kernels._points import Points
from ..kernels._shift import origin_of, shifted, split_linear
from ..matrices._computed import formula_matrix
from ..matrices._dense import inner
from ..matrices._sources import KernelSource, Source
from ._expansion import Reduction

_SELECTION = 64  # About this many samples are read to estimate how far the data spread.
_FAR = 8  # If the data lie this many spreads away from zero, their dot products lose two digits.


def _is_far(origin: Samples, samples: Samples) -> bool:
    """Whether in some feature it is much further from zero than from a selection of the samples."""
    some = samples[:: max(1, samples.shape[0] // _SELECTION)]
    if is_sparse(samples):
        some = some.data[np.isin(some.indices, origin.indices)].reshape(-1, origin.nnz)
        origin = origin.data
    return bool(np.any(np.abs(origin) > _FAR * np.abs(some - origin).max(axis=0)))


class Centring:
    """The matrix to fit to, and the way back from its coefficients.

    Attributes:
        has_weights: Whether the kernel is linear and the fit may be stored as a coefficient for
            each feature. Here "weights" means those primal coefficients, never sample weights.
    """

    def __init__(
        self,
        source: Source,
        samples: Samples,
        dtype: DType = FLOAT64,
        *,
        sums_to_zero: bool = True,
        may_use_weights: bool = True,
    ) -> None:
        self.samples, self.origin = samples, None
        self.has_weights = may_use_weights and isinstance(source.kernel, Linear)
        if sums_to_zero and isinstance(source, KernelSource) and is_numeric(samples):
            self._terms, _ = split_linear(source.formula)
            origin = origin_of(samples) if self._terms else None
            # Without weights each prediction has to move its samples too, which must be worth it.
            self._is_far = origin is not None and _is_far(origin, samples)
            if origin is not None and (self.has_weights or self._is_far):
                self.origin, self.samples = origin, shifted(samples, origin)
                if self.has_weights:
                    samples = self.samples
                else:
                    source = source.about(origin)
        self.K = source.matrix(samples, dtype)

    def by_weights(self, coef: Any) -> Reduction:
        """Under the linear kernel, the sum of samples for each row of dense or sparse `coef`."""
        samples = cast(self.samples, FLOAT64)
        if is_sparse(samples):
            weights = (type(samples)(coef) @ samples).tocsc().tocsr()  # The quickest way to sort.
        else:
            weights = coef @ samples if is_sparse(coef) else inner(coef, samples.T)
        if self.origin is None:
            return Reduction(weights)
        return Reduction(weights, lift=np.asarray((weights * self.origin).sum(axis=1)).ravel())

    def by_terms(self, sums: Callable[[Array], Array]) -> Reduction:
        """The reduction of a model that still predicts by a sum over its samples.

        `sums` takes a row with a number for each sample, and returns the sum of those numbers times
        the coefficients of each output.
        """
        if self.origin is None:
            return Reduction()
        assert self._terms
        sides = Points(self.origin, FLOAT64), Points(self.samples, FLOAT64)
        lifts = formula_matrix(self._terms, *sides).rows(np.zeros(1, np.intp))
        return Reduction(origin=self.origin if self._is_far else None, lift=sums(lifts))

    def _most_weights(self) -> float:
        """More vectors than this would hold more numbers than sparse samples do."""
        return max(1, self.samples.nnz / self.samples.shape[1]) if is_sparse(self.samples) else inf

    def reduce(self, coef: Array) -> Reduction:
        """For a row of coefficients for each output."""
        if self.has_weights and 0 < len(coef) <= self._most_weights():
            return self.by_weights(np.ascontiguousarray(coef))
        return self.by_terms(lambda lifts: inner(np.ascontiguousarray(coef, FLOAT64), lifts)[:, 0])
