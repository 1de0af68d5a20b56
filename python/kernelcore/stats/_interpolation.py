"""Values of a smooth and costly function at many points, from its values at a few.

A box of points is covered by a Chebyshev grid. If the last coefficients of the polynomial through
that grid are small enough, the polynomial gives all values in the box. Otherwise the box is halved.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander

from .._runtime.types import Array

# The nodes on each axis, by the number of axes.
_NODES = {1: 16, 2: 14, 3: 10}
# A box is tried only if it has this many points for each node, which bounds the work that is lost.
_POINTS_PER_NODE = 2
# Of the allowed error, these shares go to each node's value and to the last coefficients.
_NODE_SHARE, _TAIL_SHARE = 0.01, 0.25
# An even or an odd function has every other coefficient zero, so one alone would prove nothing.
_TAIL_LENGTH = 2
_CHECKED_POINTS = 8
_POINTS_AT_ONCE = 1 << 12


def least_points(axes: int) -> int:
    """With fewer points than these, nothing is interpolated."""
    return _POINTS_PER_NODE * _NODES[axes] ** axes


@dataclass(frozen=True)
class Box:
    low: Array
    high: Array

    @property
    def longest_side(self) -> float:
        return float((self.high - self.low).max())

    def basis(self, axis: int, coordinates: Array, count: int) -> Array:
        """The first Chebyshev polynomials, in a row for each coordinate."""
        side = self.high[axis] - self.low[axis]
        shares = (coordinates - self.low[axis]) / (side or 1)
        return chebvander(2 * shares - 1, count - 1)

    def nodes(self) -> list[Array]:
        """On each axis. A side of length zero has one."""
        shares = (chebpts2(_NODES[len(self.low)]) + 1) / 2
        sides = zip(self.low, self.high, strict=True)
        return [low + (high - low) * shares if high > low else low[None] for low, high in sides]


@dataclass(frozen=True)
class Function:
    values: Callable[[Array, float], Array]  # At some points, each within this absolute error.
    is_smooth_in: Callable[[Box], bool]
    is_costly_at: Callable[[Array], bool]  # Whether interpolation would save time at these points.


def _coefficients(function: Function, box: Box, error: float) -> Array | None:
    """Of the polynomial through the grid, with an axis for each of the box's."""
    nodes = box.nodes()
    if not all(np.all(np.diff(on_axis) > 0) for on_axis in nodes):  # Rounding has joined some.
        return None
    grid = np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1)
    result = function.values(grid.reshape(-1, len(nodes)), _NODE_SHARE * error)
    if not np.isfinite(result).all():
        return None
    result = result.reshape(grid.shape[:-1])
    for axis, on_axis in enumerate(nodes):
        # The nodes are taken as they were rounded, which matters far from zero.
        inverse = np.linalg.inv(box.basis(axis, on_axis, len(on_axis)))
        result = np.moveaxis(np.tensordot(inverse, result, (1, axis)), 0, axis)
    return result


def _tail(coefficients: Array) -> float:
    """The sum of the sizes of the last coefficients, which stands for the polynomial's error."""
    last = np.arange(-_TAIL_LENGTH, 0)
    long_axes = [axis for axis, count in enumerate(coefficients.shape) if count > 1]
    return float(sum(np.abs(coefficients.take(last, axis)).sum() for axis in long_axes))


def _polynomial(coefficients: Array, box: Box, points: Array) -> Array:
    values = np.empty(len(points))
    for first in range(0, len(points), _POINTS_AT_ONCE):
        rows = slice(first, first + _POINTS_AT_ONCE)
        sums = np.broadcast_to(coefficients, (len(values[rows]), *coefficients.shape))
        for axis, count in enumerate(coefficients.shape):
            sums = np.einsum("ij...,ij->i...", sums, box.basis(axis, points[rows, axis], count))
        values[rows] = sums
    return values


def _in_one_box(
    function: Function, box: Box, points: Array, error: float
) -> tuple[Array | None, float]:
    """The values if one polynomial gives them, and the longest side that is worth another try."""
    coefficients = _coefficients(function, box, error) if function.is_smooth_in(box) else None
    if coefficients is None:
        return None, box.longest_side
    excess = _tail(coefficients) / (_TAIL_SHARE * error)
    if not excess <= 1:
        # A coefficient of degree k falls like the k-th power of the side.
        degree = max(coefficients.shape) - _TAIL_LENGTH
        return None, box.longest_side / excess ** (1 / degree)
    values = _polynomial(coefficients, box, points)
    checked = slice(None, None, len(points) // _CHECKED_POINTS)
    misses = values[checked] - function.values(points[checked], _NODE_SHARE * error)
    is_close = np.abs(misses).max() <= _TAIL_SHARE * error
    return values if is_close else None, box.longest_side / 2


def interpolate(function: Function, points: Array, error: float) -> Array:
    """The values within about `error`, and NaN where the function had better be called."""
    values = np.full(len(points), np.nan)
    pending = [(np.arange(len(points)), math.inf)]
    while pending:
        rows, longest_side = pending.pop()
        inside = points[rows]
        if len(rows) < least_points(points.shape[1]):
            continue
        box = Box(inside.min(axis=0), inside.max(axis=0))
        if box.longest_side <= longest_side:
            if not function.is_costly_at(inside):
                continue
            found, longest_side = _in_one_box(function, box, inside, error)
            if found is not None:
                values[rows] = found
                continue
        axis = np.argmax(box.high - box.low)
        is_low = inside[:, axis] < box.low[axis] / 2 + box.high[axis] / 2
        if is_low.any():
            pending += [(rows[is_low], longest_side), (rows[~is_low], longest_side)]
    return values
