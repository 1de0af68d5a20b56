"""Euclidean distances between samples."""

import math

import numpy as np

from ..._runtime.types import FLOAT64, Array, Samples
from ._points import as_points, numeric_cores

_GREATEST_EXPONENT = 1000


def squared_distances(X: Samples, Y: Samples, scale: float = 1.0) -> Array:
    """With `scale` on each difference. If `Y` is `X`, only the lower triangle is set."""
    rows = as_points(X, FLOAT64)
    x, y, _ = numeric_cores(rows, rows if Y is X else as_points(Y, FLOAT64))
    squares = np.empty((X.shape[0], Y.shape[0]))
    rows.engine.squared_distance(x, y, scale).store(squares, False)
    return squares


def pair_distances(samples: Samples, unit: float) -> Array:
    """The distance of each pair. It is right from 1e-150 to 1e150 times `unit`."""
    exponent = max(-_GREATEST_EXPONENT, min(math.frexp(unit)[1], _GREATEST_EXPONENT))
    squares = squared_distances(samples, samples, scale=math.ldexp(1, -exponent))
    return np.sqrt(squares[np.tri(len(squares), k=-1, dtype=bool)]) * math.ldexp(1, exponent)
