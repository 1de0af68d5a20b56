"""Ridge fits and their leave-one-out errors for many penalties, from one decomposition.

With rows and columns scaled by the roots of the weights, let ``G = (K + alpha I)⁻¹``. The
coefficients are ``a = G y``, and leaving out row i misses it by ``a_i / G_ii``. Terms P replace G
by ``G - G P (Pᵀ G P)⁻¹ Pᵀ G``. Leaving out a set S misses by ``G_SS⁻¹ a_S``.
"""

import math
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from .._runtime.native import core
from .._runtime.threads import serial_blas
from .._runtime.types import Array
from ..engines._protocol import Matrix
from ..linalg._cholesky import factor_in_place
from ..linalg._shifted import Inverse, shifted_inverses
from ..matrices._dense import row_dots
from ._polynomial import Estimate, detrend, eliminate

_ADVICE = "Choose alpha on a subset of the rows, and then fit KernelRidge to all."


# The rows that are left out, and a mask of those among them that are scored.
Fold: TypeAlias = tuple[Array, Array]


def _fold_misses(fold: Fold, inverse: Inverse, coef: Array, left: Array, right: Array) -> Array:
    """G is the inverse less ``left rightᵀ``."""
    out, scored = fold

    def block() -> Array:
        lower = inverse.block(out)
        if left.size:
            core.multiply_add(-1, left[out], right[out], lower, True)
        return lower

    try:
        return factor_in_place(block(), 0.0)._solve_rows(coef[:, out])[:, scored]
    except np.linalg.LinAlgError:  # The kernel is indefinite.
        lower = np.tril(block())
        with serial_blas():
            return np.linalg.solve(lower + np.tril(lower, -1).T, coef[:, out].T)[scored].T


def ridge_path(
    K: Matrix,
    alphas: Array,
    weights: Array,
    targets: Array,
    terms: Array,
    folds: list[Fold] | None,
) -> Iterator[tuple[float, Array, Array]]:
    """The weighted mean squared error, and the coefficients a and c, for each alpha.

    Without `folds`, each row is one. The error is infinite where the matrix is singular.
    """
    root = np.sqrt(weights)
    stack, start = detrend(targets, terms, weights)
    stack = np.vstack([stack, terms]) * root
    scored_weight = sum(weights[out[scored]].sum() for out, scored in folds or []) or weights.sum()
    for inverse in shifted_inverses(K, root, alphas, stack, _ADVICE):
        if inverse is None:
            yield np.inf, np.zeros_like(targets), start
            continue
        solved = inverse.solutions()
        coef, estimate = eliminate(solved, stack[len(targets) :])
        left = solved[len(targets) :].T.copy()
        right = Estimate.of(np.concatenate([left, estimate.information])).coef
        del solved
        if folds is None:
            total = np.square(coef / (inverse.diagonal() - row_dots(left, right))).sum()
        else:
            total = sum(np.sum(_fold_misses(own, inverse, coef, left, right) ** 2) for own in folds)
        error = total / (scored_weight * len(targets))
        yield error if math.isfinite(error) else math.inf, coef * root, start + estimate.coef
