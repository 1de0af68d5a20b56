"""Distances between samples."""

import math

import numpy as np

from .._runtime.types import FLOAT64, Array, Samples
from ..kernels._lowering import numeric_cores
from ..kernels._points import as_points

_GREATEST_EXPONENT = 1000


def pair_distances(samples: Samples, unit: float) -> Array:
    """The Euclidean distance of each pair. It is right from 1e-150 to 1e150 times `unit`."""
    points, n = as_points(samples, FLOAT64), samples.shape[0]
    x, _, _ = numeric_cores(points, points)
    exponent = max(-_GREATEST_EXPONENT, min(math.frexp(unit)[1], _GREATEST_EXPONENT))
    squares = np.empty((n, n))
    points.engine.squared_distance(x, x, math.ldexp(1, -exponent)).store(squares, False)
    return np.sqrt(squares[np.tri(n, k=-1, dtype=bool)]) * math.ldexp(1, exponent)
