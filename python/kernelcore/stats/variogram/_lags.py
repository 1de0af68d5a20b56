"""Places at given distances from another, at which a model's variogram is read."""

import math

import numpy as np

from ..._runtime.types import Array
from ._pairs import EARTH_RADIUS

_DIRECTIONS = 8


def directions_within(direction: Array, tolerance: float, dimensions: int) -> Array:
    """Unit vectors that stand for those within an angle of this one, or for all if it is empty."""
    if dimensions == 1:
        return np.ones((1, 1))
    if not direction.size:
        direction, tolerance = np.eye(dimensions)[0], math.pi / 2
    steps = (np.arange(_DIRECTIONS) + 0.5) / _DIRECTIONS
    if dimensions == 2:
        angles = math.atan2(direction[1], direction[0]) + tolerance * (2 * steps - 1)
        return np.column_stack([np.cos(angles), np.sin(angles)])
    across = np.random.default_rng(0).standard_normal((_DIRECTIONS, dimensions))
    across -= np.outer(across @ direction, direction)
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    angles = tolerance * steps[:, None] ** (1 / (dimensions - 1))
    return np.cos(angles) * direction + np.sin(angles) * across


def displaced(place: Array, distances: Array, directions: Array, *, is_on_sphere: bool) -> Array:
    """A row for each distance and then each direction, which on a sphere is east and north."""
    if not is_on_sphere:
        return (place + distances[:, None, None] * directions).reshape(-1, len(place))
    arcs, latitude = distances[:, None] / EARTH_RADIUS, math.radians(place[1])
    east, north = directions.T[:, None] * np.sin(arcs)
    height = math.sin(latitude) * np.cos(arcs) + math.cos(latitude) * north
    ahead = math.cos(latitude) * np.cos(arcs) - math.sin(latitude) * north
    longitudes = place[0] + np.degrees(np.arctan2(east, ahead))
    latitudes = np.degrees(np.arctan2(height, np.hypot(east, ahead)))
    return np.column_stack([longitudes.ravel(), latitudes.ravel()])
