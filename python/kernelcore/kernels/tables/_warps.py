"""Monotone scales for a column of numbers, which follow from its values and never from a target.

The *warp* is smooth. It is a logarithm from an origin at which the skew vanishes, so it is nearly
straight on a symmetric column, and then an arcsinh that draws in whatever still lies far out.

The *standing* runs from 0 to 1. It is the mean of the rank and the warp, so that crowded values
are told apart and rare ones do not all look alike.
"""

from typing import NamedTuple

import numpy as np

from ..._runtime.types import Array

_TAIL = 0.005  # So much of each end has no say in the skew.
# The origin lies beyond the crowded end by between these multiples of the span of the bulk.
_NEAREST_ORIGIN, _FARTHEST_ORIGIN, _ORIGINS = 1e-4, 30.0, 20
_STRAIGHT_DEVIATIONS = 3.0  # The arcsinh bends at about so many standard deviations.
_MOST_KNOTS = 256
_FARTHEST = 1e150


class Warp(NamedTuple):
    """Each field is a number, or has one for each of several columns."""

    end: float | Array  # The crowded one.
    unit: float | Array  # Its distance from the origin, which is negative if the tail points down.
    mean: float | Array = 0.0
    bend: float | Array = 1.0
    centre: float | Array = 0.0
    spread: float | Array = 1.0

    def logarithm(self, values: Array) -> Array:
        return np.arcsinh(1 + np.clip((values - self.end) / self.unit, -_FARTHEST, _FARTHEST))

    def of(self, values: Array) -> Array:
        bent = np.arcsinh((self.logarithm(values) - self.mean) / self.bend)
        return (bent - self.centre) / self.spread


def skews(rows: Array) -> Array:
    centred = rows - rows.mean(axis=-1, keepdims=True)
    squares = centred * centred
    return (squares * centred).mean(axis=-1) / squares.mean(axis=-1) ** 1.5


def warp_of(ordered: Array) -> Warp:
    """For sorted values that are not all equal. It gives them a mean of 0 and a variance of 1."""
    tail = int(_TAIL * len(ordered))
    low, high = ordered[[tail, -1 - tail]]
    if low == high:
        low, high = ordered[[0, -1]]
    bulk = (np.clip(ordered, low, high) - low) / (high - low)
    end, span = low, high - low
    if skews(bulk) < 0:
        end, span, bulk = high, -span, 1 - bulk
    # An origin that is nearer than the next value would only set the first value apart.
    nearest = max(bulk[bulk > 0].min(), _NEAREST_ORIGIN)
    origins = np.geomspace(nearest, _FARTHEST_ORIGIN, _ORIGINS)
    lopsidedness = np.abs(skews(np.arcsinh(1 + bulk / origins[:, None])))
    warp = Warp(end, span * origins[np.argmin(lopsidedness.round(9))])

    logarithms = warp.logarithm(ordered)
    warp = warp._replace(mean=logarithms.mean(), bend=_STRAIGHT_DEVIATIONS * logarithms.std())
    bent = warp.of(ordered)
    return warp._replace(centre=bent.mean(), spread=np.copysign(bent.std(), span))


def standings_of(ordered: Array, warp: Warp) -> Array:
    """A row of knots and a row of their standings, between which to interpolate."""
    knots = np.unique(ordered)
    if len(knots) > _MOST_KNOTS:
        knots = np.unique(ordered[np.linspace(0, len(ordered) - 1, _MOST_KNOTS).astype(int)])
    ranks = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")
    scales = np.array([ranks, warp.of(knots)])
    scales -= scales[:, :1]
    return np.array([knots, (scales / scales[:, -1:]).mean(axis=0)])
