"""Derivatives of kernels in their first argument, summed against weights.

The core differentiates each leaf of a formula in the points that it sees, in one pass over the
tiles. The maps above the leaf then carry that back to the samples.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._input.forms import as_dense, is_sparse
from ..._input.samples import is_numeric
from ..._input.validation import contiguous
from ..._runtime.types import FLOAT64, Array, Samples
from ...formula._fold import leaves
from ...formula._profiles import Metric
from ...formula._tree import Callback, Formula, Leaf, Profile
from ._lowering import lower
from ._points import Points, as_points
from ._slots import Slots, zero_slopes

_DENSE_ENTRIES = 1 << 22  # Of sparse centres, so many are made dense at a time.
_DIAGONAL_STEP = 64  # A block gives a diagonal at the price of its whole square.


def no_gradient_in_x(function: Any) -> ValueError:
    return ValueError(
        f"{function!r} runs in Python, so the kernel has no gradient in X. Take differences of "
        "the values, or use the built-in kernels."
    )


def _has_slope(leaf: Leaf) -> bool:
    return not (isinstance(leaf, Profile) and leaf.traits.metric is Metric.MISMATCH)


def _varies_on_diagonal(leaf: Leaf) -> bool:
    return isinstance(leaf, Profile) and leaf.traits.metric is Metric.DOT_PRODUCT


def _add_gradient(
    formula: Formula,
    X: Points,
    Y: Points,
    weights: Array,
    wants: Callable[[Leaf], bool],
    total: Array,
) -> None:
    for leaf in leaves(formula):
        if isinstance(leaf, Callback):
            raise no_gradient_in_x(leaf.function)
    slots = Slots(in_rows=wants)
    matrix = lower(formula, X, Y, slots)
    if slots.row_slopes:
        matrix.differentiate_rows(weights)
    for slopes, sides in slots.row_slopes:
        total += sides.pull_back(slopes)


def _dense_points(samples: Samples) -> Points:
    return as_points(as_dense(samples), FLOAT64)


def expansion_gradient(formula: Formula, X: Samples, centres: Samples, weights: Array) -> Array:
    """For each row x of `X`, the gradient of ``Σ weights[j] k(x, centres[j])``.

    The weights are one vector for all rows, or a row for each.
    """
    if not (is_numeric(X) and is_numeric(centres)):
        raise ValueError("A gradient in X needs samples that are a table of numbers.")
    (m, d), n = X.shape, centres.shape[0]
    slopes = zero_slopes(m, d)
    if m and n:
        weights, points = np.broadcast_to(contiguous(weights, FLOAT64), (m, n)), _dense_points(X)
        step = max(1, _DENSE_ENTRIES // d) if is_sparse(centres) else n
        for part in (slice(start, start + step) for start in range(0, n, step)):
            columns = _dense_points(centres[part])
            _add_gradient(formula, points, columns, weights[:, part], _has_slope, slopes)
    return slopes


def diagonal_gradient(formula: Formula, X: Samples) -> Array:
    """For each row x of numeric samples, the gradient of ``k(x, x)``."""
    slopes = zero_slopes(*X.shape)
    if any(map(_varies_on_diagonal, leaves(formula))):
        for start in range(0, X.shape[0], _DIAGONAL_STEP):
            rows = slice(start, start + _DIAGONAL_STEP)
            points = _dense_points(X[rows])
            weights = 2 * np.eye(len(points.samples))  # Both arguments move.
            _add_gradient(formula, points, points, weights, _varies_on_diagonal, slopes[rows])
    return slopes
