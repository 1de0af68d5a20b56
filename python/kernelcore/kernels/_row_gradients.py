"""Derivatives of kernels in their first argument, summed against weights.

The core differentiates each leaf of a formula in the points that it sees, in one pass over the
tiles. The maps above the leaf then carry that back to the samples.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._input.forms import as_dense, is_sparse
from .._input.samples import cast, is_numeric
from .._input.validation import contiguous
from .._runtime.limits import allocate
from .._runtime.native import core
from .._runtime.types import FLOAT64, Array, Samples
from ._formula import Callback, Formula, Mapped, Profile, Ratio, leaves
from ._lowering import Lowering, images
from ._points import Points

_OF_DOT_PRODUCTS = frozenset({"linear", "polynomial", "sigmoid"})
_DENSE_ENTRIES = 1 << 22  # Of sparse centres, so many are made dense at a time.
_DIAGONAL_STEP = 64  # A block gives a diagonal at the price of its whole square.


def no_gradient_in_x(function: Any) -> ValueError:
    return ValueError(
        f"{function!r} runs in Python, so the kernel has no gradient in X. Take differences of "
        "the values, or use the built-in kernels."
    )


def _zeros(rows: int, features: int) -> Array:
    slopes = allocate(rows, features, FLOAT64, "gradient", "Pass fewer rows at once.")
    slopes.fill(0)
    return slopes


class _RowLowering(Lowering):
    """Gives each wanted leaf a matrix for its derivatives.

    Attributes:
        results: Once the core has filled those, each gives a summand of the gradient.
    """

    def __init__(self, rows: int, wants: Callable[[Profile | Ratio], bool]) -> None:
        super().__init__(wanted=())
        self.rows, self.wants = rows, wants
        self.results: list[Callable[[], Array]] = []

    def lower(self, formula: Formula, X: Points, Y: Points) -> "core.Matrix":
        if isinstance(formula, Callback):
            raise no_gradient_in_x(formula.function)
        if not isinstance(formula, Mapped):
            return super().lower(formula, X, Y)
        first, matrix = len(self.results), self.lower(formula.inner, *images(formula.map, X, Y))
        if inner := self.results[first:]:
            self.results[first:] = [lambda: formula.map.pull_back(X.samples, _total(inner))]
        return matrix

    def _slots(
        self, leaf: Profile | Ratio, features: int, motion: tuple[int, Points] | None
    ) -> "core.ProfileSlots | None":
        if not self.wants(leaf):
            return None
        slopes = _zeros(self.rows, features)
        self.results.append(lambda: slopes)
        return core.ProfileSlots.of_rows(slopes)


def _total(results: list[Callable[[], Array]]) -> Array:
    total = results[0]()
    for result in results[1:]:
        total += result()
    return total


def _has_slope(leaf: Profile | Ratio) -> bool:
    return isinstance(leaf, Ratio) or leaf.name != "equal"


def _varies_on_diagonal(leaf: Formula) -> bool:
    return isinstance(leaf, Profile) and leaf.name in _OF_DOT_PRODUCTS


def _gradient(
    formula: Formula, X: Points, Y: Points, weights: Array, wants: Callable[[Profile | Ratio], bool]
) -> Array | float:
    lowering = _RowLowering(len(weights), wants)
    matrix = lowering.lower(formula, X, Y)
    if not lowering.results:
        return 0.0
    matrix.differentiate_rows(weights)
    return _total(lowering.results)


def _dense_points(samples: Samples) -> Points:
    return Points(cast(as_dense(samples), FLOAT64), FLOAT64)


def expansion_gradient(formula: Formula, X: Samples, centres: Samples, weights: Array) -> Array:
    """For each row x of `X`, the gradient of ``Σ weights[j] k(x, centres[j])``.

    The weights are one vector for all rows, or a row for each.
    """
    if not (is_numeric(X) and is_numeric(centres)):
        raise ValueError("A gradient in X needs samples that are a table of numbers.")
    (m, d), n = X.shape, centres.shape[0]
    slopes = _zeros(m, d)
    if m and n:
        weights, points = np.broadcast_to(contiguous(weights, FLOAT64), (m, n)), _dense_points(X)
        step = max(1, _DENSE_ENTRIES // d) if is_sparse(centres) else n
        for part in (slice(start, start + step) for start in range(0, n, step)):
            columns = _dense_points(centres[part])
            slopes += _gradient(formula, points, columns, weights[:, part], _has_slope)
    return slopes


def diagonal_gradient(formula: Formula, X: Samples) -> Array:
    """For each row x of numeric samples, the gradient of ``k(x, x)``."""
    slopes = _zeros(*X.shape)
    if any(map(_varies_on_diagonal, leaves(formula))):
        for start in range(0, X.shape[0], _DIAGONAL_STEP):
            points = _dense_points(X[start : start + _DIAGONAL_STEP])
            weights = 2 * np.eye(len(points.samples))  # Both arguments move.
            part = _gradient(formula, points, points, weights, _varies_on_diagonal)
            slopes[start : start + _DIAGONAL_STEP] = part
    return slopes
