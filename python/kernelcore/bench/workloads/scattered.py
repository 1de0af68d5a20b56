"""Scattered points, with the values of a smooth function and as many points to evaluate at."""

from typing import NamedTuple

import numpy as np

from .._harness import Array

_SAMPLES_OF_HOLE, _METRES_BETWEEN_SAMPLES, _TILT = 200, 2.0, 0.3
_COLLARS = np.array([2000.0, 2000.0, 20.0])  # The size of the box that holds the holes' tops.
_UTM_ORIGIN = np.array([5e5, 6e6, 0.0])


class Scatter(NamedTuple):
    points: Array
    values: Array
    queries: Array


def _with_values(points: Array, queries: Array) -> Scatter:
    """Waves and a bump, across the points' bounding box."""
    places = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    waves = np.sin(6 * places[:, 0]) * np.cos(5 * places[:, -1])
    return Scatter(points, waves + np.exp(-30 * ((places - 0.4) ** 2).sum(axis=1)), queries)


def uniform(count: int, dimensions: int) -> Scatter:
    return _with_values(*np.random.default_rng(0).random((2, count, dimensions)))


def drill_holes(count: int) -> Scatter:
    """Close samples along distant, tilted lines, in UTM coordinates. The queries fill their box."""
    rng, holes = np.random.default_rng(0), max(4, count // _SAMPLES_OF_HOLE)
    collars = _UTM_ORIGIN + _COLLARS * rng.random((holes, 1, 3))
    headings = rng.normal(size=(holes, 1, 3)) * [_TILT, _TILT, 0] - [0, 0, 1]
    headings /= np.linalg.norm(headings, axis=2, keepdims=True)
    depths = _METRES_BETWEEN_SAMPLES * np.arange(count // holes)[:, None]
    points = (collars + depths * headings).reshape(-1, 3)
    return _with_values(points, rng.uniform(points.min(axis=0), points.max(axis=0), points.shape))
