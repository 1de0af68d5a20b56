"""The error of local splines at points that are left out."""

import math

import numpy as np

from ...._runtime.progress import Report
from ...._runtime.types import Array
from ....matrices._checked import sampled_rows
from .._local import Neighbourhoods, local_splines
from .._problem import Basis, Observations
from ._search import Score, Search

_MOST_POINTS = 4000
# The shifts that are tried, in decades of the sum of a row of a typical neighbourhood's entries.
_DECADES = range(-13, 5)
_LEAST_GAIN = 0.01  # In the logarithm of the error. Smoothing that gains less is not used.
_FARTHEST_OUTSIDE = 0.5  # A point counts only within so many widths of its neighbours' box.
_TINY = 1e-300


def _are_among(places: Array, points: Array, neighbours: Array) -> tuple[Array, float]:
    """Which places are near their neighbours, and the typical width of those.

    The error at any other is that of an extrapolation, and would decide the whole score.
    """
    widths, gaps = np.zeros((2, len(places)))
    for own, column in zip(places.T, points.T, strict=True):
        offsets = column[neighbours] - own[:, None]
        low, high = offsets.min(axis=1), offsets.max(axis=1)
        widths, gaps = np.maximum(widths, high - low), np.maximum(gaps, np.maximum(low, -high))
    return gaps <= _FARTHEST_OUTSIDE * widths, float(np.median(widths))


def by_leaving_out(basis: Basis, data: Observations, count: int, report: Report) -> float:
    """There are more than `count` points, and all differ."""
    n, splines = len(data.points), local_splines(basis, data)
    rows = sampled_rows(n, _MOST_POINTS) if n > _MOST_POINTS else np.arange(n)
    found = Neighbourhoods(data.points, basis.diameter).nearest_first(data.points[rows], count + 1)
    is_among, width = _are_among(data.points[rows], data.points, found[:, 1:])
    if count < len(splines.powers) or not is_among.any():
        return 0.0
    left_out, others = data.take(rows[is_among]), found[is_among, 1:]

    def score(shift: float) -> Score:
        fitted, shifted = (
            np.empty(left_out.values.shape),
            splines._replace(shift=shift * data.shift),
        )
        shifted.evaluate(left_out.points, others, fitted, gradients=False)
        squares = ((fitted - left_out.values) ** 2).sum(axis=1) / left_out.shift
        return Score(float(np.nan_to_num(np.log(squares.sum() + _TINY), nan=math.inf)))

    search = Search(score, unit=count * basis.function.peak(width / basis.unit), least=0)
    for number, decade in enumerate(_DECADES):
        report(number / len(_DECADES), "smoothing")
        search.at(decade)
    gains = search.at(_DECADES[0]) > search.at(search.best) + _LEAST_GAIN
    return search.chosen_shift() if gains else 0.0
