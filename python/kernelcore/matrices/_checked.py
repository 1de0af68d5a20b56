"""Hierarchical products whose errors are measured on exact rows.

A spline's coefficients are far larger than its values, and cancel. So no accuracy of the entries
suits all splines. It is chosen from the coefficients, and raised until some exact rows agree.
"""

from collections.abc import Callable

import numpy as np

from .._runtime import costs
from .._runtime.types import Array
from ..engines.cpu._hierarchy import Hierarchy
from ..engines.cpu._row_gradients import expansion_gradient
from ._approximation import within_entry_error
from ._computed import ComputedMatrix
from ._dense import lengths, norms
from ._hierarchical import HierarchicalMatrix

# What an entry of a product is typically off by, over the error that the matrix allows its entries
# and over the length of the vector.
ERROR_PER_ENTRY_ERROR = 0.05
_CHECKED_ROWS = 128
_EPSILON = float(np.finfo(float).eps)
# The entries are made so many times as accurate as seems enough: at first, and after a failure.
_FIRST_MARGIN, _LATER_MARGIN = 1.5, 4


def sampled_rows(count: int, size: int = _CHECKED_ROWS) -> Array:
    """They are random, since evenly spaced ones could all lie on one line of a grid."""
    return np.unique(np.random.default_rng(0).integers(count, size=size))


def least_entry_error(peak: float) -> float:
    """That of rounding, among entries of up to this size."""
    return _EPSILON * peak


class CheckedProducts:
    """Of the matrix of one profile, whose entries are up to about `peak`."""

    def __init__(self, K: ComputedMatrix, peak: float) -> None:
        self._K, self._least_error = K, least_entry_error(peak)
        self._known: HierarchicalMatrix | None = None

    def _hierarchy(self, entry_error: float, vectors: int) -> HierarchicalMatrix | None:
        """None if all pairs are cheaper."""
        if self._known is None or self._known.error > _FIRST_MARGIN * entry_error:
            self._known = None
            use = costs.Use(passes=1, by_products=True, vectors=vectors)
            found = within_entry_error(self._K, entry_error, use)
            self._known = found if isinstance(found, HierarchicalMatrix) else None
        return self._known

    def _checked(
        self,
        coef: Array,
        allowed: Array,
        unit: float,
        approximate: Callable[[HierarchicalMatrix], Array],
        exact: Callable[[Array], Array],
    ) -> tuple[Array, Array] | None:
        """Both functions give an array whose axes are the vectors, the rows and perhaps more.

        Times `unit`, its entries are on the scale of a product's.
        """
        sizes = lengths(coef)
        error = float(np.min(allowed / sizes)) / (_FIRST_MARGIN * ERROR_PER_ENTRY_ERROR)
        allowed = np.maximum(allowed, self._least_error * sizes)
        while matrix := self._hierarchy(max(error, self._least_error), len(coef)):
            rows, found = sampled_rows(self._K.shape[0]), approximate(matrix)
            misses = (found[:, rows] - exact(rows)).reshape(len(coef), -1)
            doubts = unit * norms(misses) / misses.shape[1] ** 0.5
            excess = float(np.max(doubts / allowed))
            if not excess > 1 or matrix.error <= _FIRST_MARGIN * self._least_error:
                return found, doubts
            error = matrix.error / (_LATER_MARGIN * excess)
        return None

    def multiply(self, coef: Array, allowed: Array) -> tuple[Array, Array]:
        """The products, and for each the root mean square of its errors.

        That is at most the one `allowed`, or as small as rounding lets it be.
        """
        K = self._K
        checked = self._checked(
            coef,
            allowed,
            unit=1,
            approximate=lambda matrix: matrix.multiply(coef),
            exact=lambda rows: K.of_rows(rows).multiply(coef),
        )
        return checked or (K.multiply(coef), np.zeros(len(coef)))

    def differentiate(self, coef: Array, allowed: Array, spacing: float) -> Array:
        """For each product and each row, the gradient in the row's point.

        Its errors are those `allowed` in the product, over the distance `spacing`.
        """
        K = self._K

        def exact(rows: Array | slice) -> Array:
            X, centres = K.X.stored[rows], K.Y.stored
            return np.array([expansion_gradient(K.formula, X, centres, row) for row in coef])

        def approximate(matrix: HierarchicalMatrix) -> Array:
            (tree,) = matrix.parts
            if not isinstance(tree, Hierarchy):
                return exact(slice(None))
            return np.array([tree.differentiate(row).T for row in coef])

        checked = self._checked(coef, allowed, spacing, approximate, exact)
        return checked[0] if checked else exact(slice(None))
