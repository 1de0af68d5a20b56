"""Hierarchical products in a solve: how accurate they must be, and the check that they were.

If E is the error of their matrix, the true residual of coefficients a is the one that they give,
less E a. Its length is measured on some rows, whose products are computed exactly.
"""

import math

import numpy as np

from .._runtime import costs
from .._runtime.types import Array
from ..engines._protocol import Matrix
from ..linalg._cg import DIRECT_ROUNDINGS, Measured
from ..matrices._approximation import within_entry_error
from ..matrices._dense import row_norms
from ..matrices._hierarchical import HierarchicalMatrix

_CHECKED_ROWS = 512
# Entries that may be off by e are typically off by a thirtieth of that, in no fixed direction. So
# with this much slack, E a takes about a tenth of the tolerance for the longest possible a.
_SLACK = 4
# The norm of E is at most this share of the penalty, which keeps the system positive definite.
_SHARE_OF_PENALTY = 0.1
# Under a large penalty the coefficients have one sign, and the errors of a row add up: to about e
# over the kernel's peak. Those can sit in a few rows that the check misses, so they are held to
# this share of the tolerance from the start.
_SHARE_OF_PEAK = 0.1
# E a may take this share of the tolerance, or be as small as the residual of a direct solve.
_SHARE_OF_TOLERANCE = 0.5
# Where it takes more, the next matrix is finer by the excess and by this factor.
_REFINEMENT = 30


def _within(K: Matrix, error: float, vectors: int) -> Matrix:
    try:
        return within_entry_error(K, error, costs.iteration_by_tree(vectors))
    except MemoryError:  # The exact product needs next to no memory.
        return K


def cheapest_products(K: Matrix, diagonal: Array, shift: Array, tol: float, vectors: int) -> Matrix:
    """K itself, or a hierarchical matrix with which a solve should reach `tol`."""
    n, peak = K.shape[0], np.abs(diagonal).min()
    by_penalty = shift.min() * min(_SLACK * tol / math.sqrt(n), _SHARE_OF_PENALTY / n)
    return _within(K, min(by_penalty, _SHARE_OF_PEAK * tol * peak), vectors)


class Products:
    """For targets of length 1. `noise` is the rounding error of a product with a unit vector."""

    def __init__(self, K: Matrix, tol: float, noise: float) -> None:
        self.K, self._tol, self._noise, self._is_refined = K, tol, noise, False

    def measure(self, coef: Array) -> Measured:
        """If a hierarchical matrix would spoil `tol`, a finer one takes its place.

        If that would too, the steps keep it and only these products are exact.
        """
        K, products = self.K, self.K.multiply(coef)
        if not isinstance(K, HierarchicalMatrix):
            return Measured(products, np.zeros(len(coef)))
        n = K.shape[0]
        rows = np.random.default_rng(0).choice(n, min(n, _CHECKED_ROWS), replace=False)
        errors = products[:, rows] - K.exact.of_rows(rows).multiply(coef)
        doubts = row_norms(errors) * math.sqrt(n / len(rows))
        rounding = DIRECT_ROUNDINGS * self._noise * row_norms(coef)
        excess = np.max(doubts / np.maximum(_SHARE_OF_TOLERANCE * self._tol, rounding))
        if excess <= 1:
            return Measured(products, doubts)
        if not self._is_refined:
            self._is_refined = True
            finer = _within(K.exact, K.error / (_REFINEMENT * excess), len(coef))
            if isinstance(finer, HierarchicalMatrix):
                self.K = finer
                return self.measure(coef)
        return Measured(K.exact.multiply(coef), np.zeros(len(coef)))
