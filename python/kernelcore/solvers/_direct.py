"""Solves a system by factoring its whole matrix."""

from contextlib import suppress

import numpy as np

from .._runtime.lapack import eigh
from .._runtime.types import FLOAT32, Array
from .._runtime.warn import warn
from ..engines._protocol import Matrix, scaled_entries
from ..linalg._cholesky import factor_in_place, rounding_floors
from ..matrices._keeping import lower_triangle
from ._polynomial import detrend, eliminate
from ._system import RegularisedSystem, Solution


def _solved(K: Matrix, shift: Array, rows: Array, advice: str) -> Array:
    if K.is_on_gpu:
        from ._on_gpu import solved_directly

        return solved_directly(K, shift, rows, advice)
    with lower_triangle(K, advice) as lower:
        floors = rounding_floors(lower.diagonal(), shift)
        return factor_in_place(lower, shift, floors)._solve_rows(rows)


def by_cholesky(system: RegularisedSystem, advice: str) -> Solution:
    """It raises `NotDefinite` if there is no accurate factor."""
    shift, terms = system.shift, system.terms
    stack, start = detrend(system.targets, terms, system.weights)
    if len(terms):
        stack = np.vstack([stack, terms], dtype=system.K.dtype)
    coef, estimate = eliminate(_solved(system.K, shift, stack, advice), terms)
    return Solution("cholesky", coef, start + estimate.coef)


def by_least_squares(system: RegularisedSystem, advice: str) -> Solution:
    """The solution of least norm, by an eigendecomposition. It takes any symmetric matrix.

    Without an inverse to eliminate them with, the terms are projected out of the matrix.
    """
    K, heaviest = system.K, system.weights.max()
    root = np.sqrt(system.weights / heaviest)  # No norm then overflows or underflows.
    n = len(root)
    basis, triangle = np.linalg.qr((system.terms * root).T)
    noise = 0.0

    def projected() -> Array:
        nonlocal noise
        matrix = scaled_entries(K, root, advice)
        noise = n**0.5 * np.finfo(K.dtype).eps * float(np.linalg.norm(matrix))
        if basis.size:
            matrix -= matrix @ basis @ basis.T
            matrix -= basis @ (basis.T @ matrix)
        return matrix

    values, vectors = eigh(projected, n, "Use a larger alpha.")
    values += system.alpha / heaviest
    inverse = np.divide(1, values, out=np.zeros_like(values), where=np.abs(values) > noise)
    targets, start = detrend(system.targets, system.terms, system.weights)
    scaled = targets * root
    scaled -= scaled @ basis @ basis.T
    coef = (scaled @ vectors * inverse) @ vectors.T
    # Rounding mixes the terms into the eigenvectors of small eigenvalues, which count the most.
    coef = (coef - coef @ basis @ basis.T) * root
    if not basis.size:
        return Solution("lstsq", coef, start)
    rest = (targets - K.multiply(coef)) * root
    return Solution("lstsq", coef, start + np.linalg.solve(triangle, basis.T @ rest.T).T)


def solve_directly(system: RegularisedSystem, advice: str = "Use fewer rows.") -> Solution:
    """If the whole matrix does not fit in memory, the MemoryError gives `advice`.

    A float32 system that has no accurate factor raises `NotDefinite`, since float64 may have one.
    """
    if system.K.dtype == FLOAT32:
        return by_cholesky(system, advice)
    with suppress(np.linalg.LinAlgError):  # Leaving the handler frees the failed factor.
        return by_cholesky(system, advice)
    from scipy.linalg import LinAlgWarning  # Importing kernelcore needs only NumPy.

    warn(
        f"The kernel matrix with alpha={system.alpha:g} is singular or indefinite. Using the "
        "minimum-norm least-squares solution, which is slower. A larger alpha avoids this.",
        LinAlgWarning,
    )
    return by_least_squares(system, advice)
