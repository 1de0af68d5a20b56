"""The inverse Hessian of a multinomial loss that is sure of most samples.

Each sample then curves the loss only between the few classes that compete for it, and one curvature
for all classes is a poor guide. Here a sample's Hessian ``diag(p) - p pᵀ`` is written as a sum of
terms ``b bᵀ``, one for each class but the likeliest, and the small terms are sampled. A term
stands for the function ``b k(x, ·)``. A pivoted factor chooses among those, and the Hessian is
inverted on their span.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, softmax

from ..._runtime.native import core
from ..._runtime.types import FLOAT64, Array
from ...engines._protocol import Matrix, block_of, rows_of
from ...linalg._cholesky import factor_in_place
from ...linalg._pivoted import PivotedFactor
from ...matrices._dense import inner, row_dots, square_part
from ._hessian import LEAST_RIDGE_SHARE, factor_capacity
from ._point import Point

# With more terms than this for each sample, the loss is not sure enough.
_MOST_TERMS = 10
# A factor grows until the curvature that it misses is at most this multiple of the penalty's.
_ENOUGH_MISSED = 3
_MOST_MISSED = 30  # A factor that runs out of room above this multiple is of no use.


@dataclass
class Multinomial:
    """The loss, which takes a row of values for each class."""

    labels: Array
    weights: Array

    def __call__(self, f: Array) -> tuple[float, Array]:
        logs, own = log_softmax(f, axis=0), (self.labels, np.arange(len(self.labels)))
        slopes = np.exp(logs)
        slopes[own] = np.expm1(logs[own])
        return -float((logs[own] * self.weights).sum()), slopes * self.weights


class _Terms:
    """The terms that count, as the Gram matrix of their functions."""

    dtype = FLOAT64

    def __init__(self, K: Matrix, own: Array, samples: Array, vectors: Array) -> None:
        """`own` is the diagonal of K. Each term has a sample, and a row of `vectors`."""
        self.K, self.samples, self.vectors = K, samples, vectors
        self.shape, self._own = (len(samples), len(samples)), own

    def diagonal(self) -> Array:
        return self._own[self.samples] * row_dots(self.vectors, self.vectors)

    def subset(self, indices: Array) -> "_Terms":
        return _Terms(self.K, self._own, self.samples[indices], self.vectors[indices])

    def store(self, out: Array, *, mirror: bool = True) -> None:
        samples, places = np.unique(self.samples, return_inverse=True)
        of_samples = square_part(block_of(self.K, samples), places)
        np.multiply(inner(self.vectors, self.vectors), of_samples, out=out)

    def store_rows(self, indices: Array, out: Array) -> None:
        rows_of(self.K, self.samples[indices]).take(self.samples, 1, out, "clip")
        out *= inner(self.vectors[indices], self.vectors)


def _terms(K: Matrix, own: Array, p: Array, weights: Array, least: float) -> _Terms | None:
    """Terms whose curvature is below `least` are sampled, and weighted up to it.

    `p` has a row of probabilities for each sample.
    """
    n, best = len(p), p.argmax(axis=1)
    sizes = p * weights[:, None]
    sizes[np.arange(n), best] = 0
    chances = np.minimum(sizes * own[:, None] / least, 1)
    samples, rivals = np.nonzero(np.random.default_rng(0).random(p.shape) < chances)
    if not 0 < len(samples) <= _MOST_TERMS * n:
        return None
    # With t the likeliest class, b = √p_a (e_a - e_t - (p - e_t) / (1 + √p_t)).
    terms, best = np.arange(len(samples)), best[samples]
    share = 1 / (1 + np.sqrt(p[samples, best]))
    vectors = -share[:, None] * p[samples]
    vectors[terms, best] += share - 1
    vectors[terms, rivals] += 1
    vectors *= np.sqrt(sizes[samples, rivals] / chances[samples, rivals])[:, None]
    return _Terms(K, own, samples, vectors)


class ClassHessian:
    @classmethod
    def at(
        cls, K: Matrix, loss: Multinomial, f: Array, ridge: float, fit_intercept: bool
    ) -> "ClassHessian | None":
        """None if the terms are too many for one factor to cover."""
        terms = _terms(K, K.diagonal(), softmax(f.T, axis=1), loss.weights, ridge)
        if terms is None:
            return None
        factor = PivotedFactor(terms, factor_capacity(terms.shape[0]), np.random.default_rng(0))
        missed = factor.rest.sum()
        while not factor.finished and missed > _ENOUGH_MISSED * ridge:
            missed = factor.grow()
        if factor.indefinite or missed > _MOST_MISSED * ridge:
            return None
        return cls(terms, factor, ridge, missed, fit_intercept)

    def __init__(
        self, terms: _Terms, factor: PivotedFactor, ridge: float, missed: float, fit_intercept: bool
    ) -> None:
        self.K, self.rank, self.outside = terms.K, factor.rank, ridge + missed
        self.samples, self.vectors = terms.samples[factor.pivots], terms.vectors[factor.pivots]
        self.triangle = factor.rows[:, factor.pivots].T.copy()
        # The intercepts are further coordinates. Their sum is free, so they get the penalty too.
        rows, constants = factor.rows, np.ascontiguousarray(terms.vectors.T * fit_intercept)
        small = np.zeros((self.rank + len(constants),) * 2)
        core.multiply_add(1, rows, rows, small[: self.rank, : self.rank], True)
        small[self.rank :] = np.c_[inner(constants, rows), inner(constants, constants)]
        self.small = factor_in_place(small, max(ridge, LEAST_RIDGE_SHARE * small.trace()))

    def solve(self, gradient: Point) -> Point:
        inside = row_dots(self.vectors, gradient.values.T[self.samples])[None]
        core.solve_triangular(self.triangle, False, inside)  # Now in an orthonormal basis.
        solved = self.small._solve_rows(np.c_[inside, gradient.intercept.T])
        change = solved[:, : self.rank] - inside / self.outside
        core.solve_triangular(self.triangle, True, change)
        coef = np.zeros(gradient.coef.shape)
        np.add.at(coef.T, self.samples, self.vectors * change.T)
        return Point(
            coef + gradient.coef / self.outside,
            self.K.multiply(coef) + gradient.values / self.outside,
            solved[:, self.rank :].T,
        )
