"""Choosing the centres of a Nyström approximation."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.random import sample_without_replacement

from .._types import FLOAT64, Array, Points
from .._validation import as_count, check_choice
from ..kernels._base import Kernel, check_features
from ..kernels._matrix import KernelMatrix
from ..kernels._special import Precomputed
from ..linalg._pivoted import PivotedFactor

_POOL = 10  # Pivots are chosen among this many random rows for each centre.


def _draw(n: int, count: int, rng: Any) -> Array:
    if n > 10**7:
        return sample_without_replacement(n, min(count, n), random_state=rng)
    return rng.permutation(n)[:count].copy()  # scikit-learn's draw, which takes O(n) memory.


def choose_centres(
    model: Any,
    kernel: Kernel,
    take: Callable[[Array], Points],
    n: int,
    eligible: Array | None = None,
) -> tuple[Points, Array | None, KernelMatrix]:
    """The centres that `model` asks for, their rows if they are samples, and their Gram matrix.

    `take` gives the points at some of the `n` rows, and `eligible` may name the rows to draw from.
    """
    precomputed = isinstance(kernel, Precomputed)
    if not isinstance(model.centers, str):
        if precomputed:
            raise ValueError('With a precomputed kernel, centers must be "uniform" or "pivoted".')
        centres = kernel._points(model.centers, "centers").copy()
        check_features(centres, take(np.zeros(1, int)), ("centers", "X"))
        if centres.shape[0] == 0:
            raise ValueError("centers has 0 samples, and needs at least 1.")
        return centres, None, KernelMatrix.of(kernel, FLOAT64, centres)

    def matrix(points: Points, rows: Array) -> KernelMatrix:
        return KernelMatrix.of(kernel, FLOAT64, kernel._columns(points, rows))

    check_choice(model.centers, "centers", "uniform", "pivoted")
    count, rng = (
        as_count(model.n_components, "n_components"),
        check_random_state(model.random_state),
    )
    size = count * (_POOL if model.centers == "pivoted" else 1)
    rows = _draw(n, size, rng) if eligible is None else eligible[_draw(len(eligible), size, rng)]
    points = take(rows)
    if model.centers == "pivoted":
        pivots = PivotedFactor(matrix(points, rows), count, rng).complete().pivots
        pivots = pivots if len(pivots) else np.zeros(1, int)
        points, rows = points[pivots], rows[pivots]
    return kernel._centres(points, rows), rows, matrix(points, rows)
