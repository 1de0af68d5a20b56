"""Under a kernel with linear terms, a model with an intercept is fitted about a typical sample.

Far from the origin, x · y rounds away all that tells two samples apart. Where the coefficients add
up to zero, moving the origin to o changes only the intercept:

    Σ a_i x_i · x  =  Σ a_i (x_i - o) · (x - o)  +  Σ a_i (x_i - o) · o

The last sum is the fit's lift. The origin has the median of each column, so no outlier moves it.
"""

from math import inf
from typing import Any

import numpy as np

from .._input.forms import is_sparse
from .._input.origins import FAR, far_origin, shifted, spaced_rows
from .._input.samples import as_floats, cast, holds_numbers
from .._runtime.types import FLOAT64, Array, DType, Samples
from ..engines._protocol import rows_of
from ..engines.cpu._points import Points
from ..formula._linear import linear_terms
from ..kernels._dot import Linear
from ..matrices._computed import formula_matrix
from ..matrices._dense import inner
from ..matrices._sources import KernelSource, Source
from ._expansion import Reduction


def has_linear_terms(source: Source) -> bool:
    return isinstance(source, KernelSource) and linear_terms(source.formula) is not None


def centred_if_far(source: Source, rows: Samples, least_spreads: float = FAR) -> Source:
    """The source about the middle of these rows, if its linear terms would lose digits on them."""
    may_centre = has_linear_terms(source) and holds_numbers(rows)
    origin = far_origin(as_floats(rows), least_spreads) if may_centre else None
    return source if origin is None else source.about(origin)


def unit_lifts(source: Source, centres: Samples) -> Array:
    """A row with the lift of a coefficient of 1 at each centre, for a source that has an origin."""
    terms = linear_terms(source.kernel._formula())
    assert terms is not None
    sides = Points(source.origin, FLOAT64), Points(shifted(centres, source.origin), FLOAT64)
    return rows_of(formula_matrix(terms, *sides), np.zeros(1, np.intp))


def reduction_of(source: Source, centres: Samples, coef: Array) -> Reduction:
    """Of a model that predicts by a sum over the centres, with a row of `coef` for each output."""
    if source.origin is None:
        return Reduction()
    lift = inner(np.ascontiguousarray(coef, FLOAT64), unit_lifts(source, centres))[:, 0]
    return Reduction(origin=source.origin, lift=lift)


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
        self.has_weights = may_use_weights and isinstance(source.kernel, Linear)
        self.source = centred_if_far(source, spaced_rows(samples)) if sums_to_zero else source
        self.samples, self.origin = samples, self.source.origin
        self.K = self.source.matrix(samples, dtype)

    def by_weights(self, coef: Any) -> Reduction:
        """Under the linear kernel, the sum of samples for each row of dense or sparse `coef`."""
        samples = cast(as_floats(self.samples), FLOAT64)
        if self.origin is not None:
            samples = shifted(samples, self.origin)
        if is_sparse(samples):
            weights = (type(samples)(coef) @ samples).tocsc().tocsr()  # The quickest way to sort.
        else:
            weights = coef @ samples if is_sparse(coef) else inner(coef, samples.T)
        if self.origin is None:
            return Reduction(weights)
        return Reduction(weights, lift=np.asarray((weights * self.origin).sum(axis=1)).ravel())

    def _most_weights(self) -> float:
        """More vectors than this would hold more numbers than sparse samples do."""
        return max(1, self.samples.nnz / self.samples.shape[1]) if is_sparse(self.samples) else inf

    def reduce(self, coef: Array) -> Reduction:
        """For a row of coefficients for each output."""
        if self.has_weights and 0 < len(coef) <= self._most_weights():
            return self.by_weights(np.ascontiguousarray(coef))
        return reduction_of(self.source, self.samples, coef)
