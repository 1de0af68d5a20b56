"""Ridge fits and their leave-one-out errors for many penalties, from one decomposition.

With rows and columns scaled by the roots of the weights, let ``G = (K + alpha I)⁻¹``. The
coefficients are ``a = G y``, and leaving out row i misses it by ``a_i / G_ii``. An intercept, whose
column is u, replaces G by ``G - G u uᵀ G / uᵀ G u``. Leaving out a set S misses by ``G_SS⁻¹ a_S``.
"""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from .._runtime.lapack import serial_blas
from .._runtime.native import core
from .._runtime.types import Array
from ..linalg._cholesky import factor_in_place
from ..linalg._shifted import Inverse, shifted_inverses
from ..matrices._protocol import Matrix

_ADVICE = "Choose alpha on a subset of the rows, and then fit KernelRidge to all."


# The rows that are left out, and a mask of those among them that are scored.
Fold: TypeAlias = tuple[Array, Array]


def _fold_misses(fold: Fold, inverse: Inverse, coef: Array, column: Array, share: Array) -> Array:
    """G is the inverse less the outer product of `column` and `share`."""
    out, scored = fold

    def block() -> Array:
        lower = inverse.block(out)
        core.multiply_add(-1, column[out, None], share[out, None], lower, True)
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
    fit_intercept: bool,
    folds: list[Fold] | None,
) -> Iterator[tuple[float, Array, Array]]:
    """The weighted mean squared error, the coefficients and the intercepts for each alpha.

    Without `folds`, each row is one. The error is infinite where the matrix is singular.
    """
    root, n = np.sqrt(weights), len(weights)
    means = np.average(targets, axis=1, weights=weights) * fit_intercept
    vectors = np.vstack([(targets - means[:, None]) * root, root])
    scored_weight = sum(weights[out[scored]].sum() for out, scored in folds or []) or weights.sum()
    for inverse in shifted_inverses(K, root, alphas, vectors, _ADVICE):
        if inverse is None:
            yield np.inf, np.zeros_like(targets), means
            continue
        solved = inverse.solutions()
        coef, column = solved[:-1], solved[-1]
        share = column / np.sum(column * root) if fit_intercept else np.zeros(n)
        offsets = np.sum(coef * root, axis=1) / np.sum(column * root) if fit_intercept else 0
        coef = coef - np.outer(offsets, column)
        if folds is None:
            error = np.sum((coef / (inverse.diagonal() - column * share)) ** 2)
        else:
            error = sum(
                np.sum(_fold_misses(fold, inverse, coef, column, share) ** 2) for fold in folds
            )
        mean = error / (scored_weight * len(targets))
        yield mean if np.isfinite(mean) else np.inf, coef * root, means + offsets
