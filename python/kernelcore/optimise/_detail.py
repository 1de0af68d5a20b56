"""The columns and the scale on which the errors of nearby rows agree with each other.

This finds a fast wave in two of ten columns, which no sample and no screened start shows.
"""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from .._runtime.types import Array

# A grid spans so many spreads of a column, and has this share below the median. Both are
# irrational, so that no edge meets a point of regular data, where rounding would choose the cell.
_SPAN, _SHARE_BELOW = math.sqrt(3.5), math.sqrt(0.24)
_FEWEST_CELLS = 4  # Along each column.
_CELLS_FOR_ROW = 4  # The finest grid has at most so many, of which the data fill about half.
_MOST_PAIRED_COLUMNS = 16
_GROUPS_AT_ONCE = 6  # Of columns. This limits the memory.
_LEAST_SCORES = 3.0, 4.0  # For one column and for a pair, which chance has more tries at.
_MANY_ROWS = 1000  # From here on they grow as the score of any real detail does.


class Detail(NamedTuple):
    """By how many standard deviations the errors in a cell agree, and the sides of that cell."""

    score: float
    columns: Array
    widths: Array


def _scores(cells: Array, count: int, errors: Array) -> Array:
    """For each row of `cells`, which is one way to put the samples into so many.

    The products of all pairs of errors in one cell are added up. If the errors are independent,
    that sum has a mean of zero, and the sum of the squared products as its variance.
    """
    ways = len(cells)
    places = (cells + count * np.arange(ways)[:, None]).ravel()
    products, variances = np.zeros((2, ways))
    for own in errors:
        sums, squares, fourths = (
            np.bincount(places, np.tile(power, ways), ways * count).reshape(ways, count)
            for power in (own, own**2, (own**2) ** 2)
        )
        products += np.sum(sums**2 - squares, axis=1)
        variances += 2 * np.sum(squares**2 - fourths, axis=1)
    return products / np.sqrt(np.where(variances > 0, variances, np.inf))


def details(columns: Array, spreads: Array, errors: Array) -> Iterator[Detail]:
    """What stands out on each of several grids over one column or two.

    `columns` and `errors` have a row for each column and each target. The `spreads` are positive.
    """
    spans, errors = _SPAN * spreads, errors / (np.abs(errors).max() or 1)
    shares = (columns - np.median(columns, axis=1)[:, None]) / spans[:, None] + _SHARE_BELOW
    growth = math.sqrt(max(1, columns.shape[1] / _MANY_ROWS))
    for size, least_score in enumerate(_LEAST_SCORES, 1):
        if not size <= len(columns) <= (_MOST_PAIRED_COLUMNS if size > 1 else math.inf):
            return
        groups, side = np.array([*combinations(range(len(columns)), size)]), _FEWEST_CELLS
        while side**size <= _CELLS_FOR_ROW * columns.shape[1]:
            along = np.clip(shares * side, 0, side - 1).astype(np.intp)
            batches = np.array_split(groups, math.ceil(len(groups) / _GROUPS_AT_ONCE))
            cells = (np.ravel_multi_index(tuple(along[own.T]), (side,) * size) for own in batches)
            scores = np.concatenate([_scores(own, side**size, errors) for own in cells])
            if scores[best := scores.argmax()] > least_score * growth:
                yield Detail(scores[best], groups[best], spans[groups[best]] / side)
            side *= 2
