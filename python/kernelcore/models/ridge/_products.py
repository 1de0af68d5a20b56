"""Hierarchical products in a ridge solve: how accurate they must be, and the check that they were.

If E is the error of their matrix, the true residual of coefficients a is the one that they give,
less E a. Its length is measured on some rows, whose products are computed exactly.
"""

import math

import numpy as np

from ..._runtime import costs
from ..._runtime.types import Array
from ...linalg._cg import Measured
from ...matrices._dense import row_norms
from ...matrices._hierarchical import HierarchicalMatrix, within_entry_error
from ...matrices._protocol import Matrix

_CHECKED_ROWS = 512
# Entries that may be off by e are typically off by a thirtieth of that, in no fixed direction. So
# with this much slack, E a takes about a tenth of the tolerance for the longest possible a.
_SLACK = 4
# The norm of E is at most this share of the penalty, which keeps the system positive definite.
_SHARE_OF_PENALTY = 0.1
# E a may take this share of the tolerance, or this many times the rounding error of a product.
_SHARE_OF_TOLERANCE, _ROUNDINGS = 0.5, 2


def cheapest_products(K: Matrix, shift: Array, tol: float, vectors: int) -> Matrix:
    """K itself, or a hierarchical matrix with which a solve should reach `tol`."""
    n = K.shape[0]
    error = shift.min() * min(_SLACK * tol / math.sqrt(n), _SHARE_OF_PENALTY / n)
    try:
        return within_entry_error(K, error, costs.iteration_by_tree(vectors))
    except MemoryError:  # All pairs need next to none.
        return K


def measured_products(K: Matrix, coef: Array, tol: float, noise: float) -> Measured:
    """For targets of length 1. Where hierarchical products would spoil `tol`, they are exact."""
    products, n = K.multiply(coef), K.shape[0]
    if not isinstance(K, HierarchicalMatrix):
        return Measured(products, np.zeros(len(coef)))
    rows = np.random.default_rng(0).choice(n, min(n, _CHECKED_ROWS), replace=False)
    errors = products[:, rows] - K.exact.of_rows(rows).multiply(coef)
    doubts = row_norms(errors) * math.sqrt(n / len(rows))
    allowed = np.maximum(_SHARE_OF_TOLERANCE * tol, _ROUNDINGS * noise * row_norms(coef))
    if (spoilt := doubts > allowed).any():
        products[spoilt], doubts[spoilt] = K.exact.multiply(coef[spoilt]), 0
    return Measured(products, doubts)
