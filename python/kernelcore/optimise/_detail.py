"""The scale on which errors that lie close along one axis agree with each other."""

import math
from typing import NamedTuple

import numpy as np

from .._runtime.types import Array

_FEWEST_BINS = 3
# The finest bins hold about this share of a place each. It is irrational, so that no edge of a bin
# meets a point of a regular grid, where rounding would choose the bin.
_PLACES_IN_FINEST_BIN = 1 / math.sqrt(2)


class Detail(NamedTuple):
    """A width of bins, and by how many standard deviations the errors in a bin agree."""

    score: float
    width: float


def strongest_detail(places: Array, errors: Array, spread: float) -> Detail:
    """`errors` has a row for each target, and most of the places lie within the `spread`.

    For each width, the products of all pairs of errors in one bin are added up. If the errors are
    independent, that sum has a mean of zero, and the sum of the squared products as its variance.
    """
    count = 1 << math.ceil(math.log2(len(places)))
    width, best = _PLACES_IN_FINEST_BIN * spread / count, Detail(0, spread)
    order = np.argsort(places)
    bins, errors = np.floor((places[order] - places[order[0]]) / width), errors[:, order]
    powers = np.stack([errors, errors**2, errors**4])
    while count >= _FEWEST_BINS:
        firsts = np.flatnonzero(np.diff(bins, prepend=-1))
        sums, squares, fourths = powers = np.add.reduceat(powers, firsts, axis=-1)
        if (variance := 2 * np.sum(squares**2 - fourths)) > 0:
            best = max(best, Detail(np.sum(sums**2 - squares) / math.sqrt(variance), width))
        bins, width, count = bins[firsts] // 2, 2 * width, count // 2
    return best
