"""Ridge fits and their leave-one-out errors for many penalties, from one eigendecomposition.

With rows and columns scaled by the roots of the weights, let ``G = (K + alpha I)⁻¹``. The
coefficients are ``a = G y``, and leaving out row i misses it by ``a_i / G_ii``. An intercept, whose
column is u, replaces G by ``G - G u uᵀ G / uᵀ G u``. Leaving out a set S misses by ``G_SS⁻¹ a_S``.
"""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from ..._runtime.lapack import eigh, serial_blas
from ..._runtime.types import Array
from ...matrices._dense import inner
from ...matrices._protocol import Matrix

_ADVICE = "Choose alpha on a subset of the rows, and then fit KernelRidge to all."


# The rows that are left out, and a mask of those among them that are scored.
Fold: TypeAlias = tuple[Array, Array]


@serial_blas()
def _fold_misses(
    folds: list[Fold], vectors: Array, inverse: Array, coef: Array, dropped: Array
) -> Array:
    """G is ``vectors diag(inverse) vectorsᵀ - dropped[0] dropped[1]ᵀ``."""
    misses = []
    for out, scored in folds:
        block = inner(vectors[out] * inverse, vectors[out]) - np.outer(*dropped[:, out])
        misses.append(np.linalg.solve(block, coef[:, out].T)[scored])
    return np.concatenate(misses)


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
    values, vectors = eigh(lambda: K.scaled(root, _ADVICE), n, _ADVICE)
    noise = 16 * np.finfo(float).eps * np.abs(values).max()
    inverses = 1 / (values + alphas[:, None])
    diagonals = inner(inverses, vectors**2)
    means = np.average(targets, axis=1, weights=weights) * fit_intercept
    spectra = inner(np.vstack([(targets - means[:, None]) * root, root]), vectors.T)
    scored_weight = sum(weights[out[scored]].sum() for out, scored in folds or []) or weights.sum()
    for inverse, diagonal in zip(inverses, diagonals, strict=True):
        solved = inner(spectra * inverse, vectors)
        coef, column = solved[:-1], solved[-1]
        share = column / np.sum(column * root) if fit_intercept else np.zeros(n)
        offsets = np.sum(coef * root, axis=1) / np.sum(column * root) if fit_intercept else 0
        coef = coef - np.outer(offsets, column)
        if not np.abs(inverse).max() * noise < 1:
            error = np.inf
        elif folds is None:
            error = np.sum((coef / (diagonal - column * share)) ** 2)
        else:
            error = np.sum(
                _fold_misses(folds, vectors, inverse, coef, np.array([column, share])) ** 2
            )
        mean = error / (scored_weight * len(targets))
        yield mean if np.isfinite(mean) else np.inf, coef * root, means + offsets
