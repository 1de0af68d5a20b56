"""Points that occur more than once."""

from typing import NamedTuple

import numpy as np

from ..._runtime.types import Array
from ..._runtime.warn import quiet
from ._problem import Observations

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio.
_HALF_WORD = np.uint64(32)


class Repeats(NamedTuple):
    """Some rows, in rising order, and for each the first row that has the same point."""

    rows: Array
    firsts: Array


def find_repeats(points: Array) -> Repeats | None:
    """Sorting whole rows is slow, so only those that share a hash are sorted."""
    hashes = np.zeros(len(points), np.uint64)
    for column in points.T:
        hashes ^= (column + 0.0).view(np.uint64)  # The sum turns -0.0 into 0.0.
        hashes ^= hashes >> _HALF_WORD
        hashes *= _MIXER
    rising = np.sort(hashes)
    shared = rising[1:][rising[1:] == rising[:-1]]
    if not shared.size:
        return None
    rows = np.flatnonzero(np.isin(hashes, shared))
    _, firsts, kinds = np.unique(points[rows], axis=0, return_index=True, return_inverse=True)
    return Repeats(rows, rows[firsts[kinds.ravel()]]) if len(firsts) < len(rows) else None


def refuse_exact_repeats(repeats: Repeats, shift: Array) -> None:
    """A point may be repeated as long as at most one of its copies has no smoothing."""
    rows, firsts = (array[shift[repeats.rows] == 0] for array in repeats)
    is_later = np.ones(len(rows), bool)
    is_later[np.unique(firsts, return_index=True)[1]] = False
    if count := np.count_nonzero(is_later):
        one, other = rows[firsts == firsts[is_later.argmax()]][:2]
        more = f", and {count - 1:,} more rows repeat an earlier one" if count > 1 else ""
        raise np.linalg.LinAlgError(
            f"Singular matrix. Rows {one} and {other} of `y` are the same point{more}. Keep one "
            'value for each point, such as their mean, or use smoothing="auto" or a smoothing '
            "above 0."
        )


@quiet
def merged(data: Observations, repeats: Repeats) -> Observations:
    """With each point once, which gives the same spline without coefficients that cancel.

    Its value is the mean of its copies', weighted by the reciprocals of their smoothing.
    """
    refuse_exact_repeats(repeats, data.shift)
    kept, groups = np.unique(repeats.firsts, return_inverse=True)
    own, least = data.shift[repeats.rows], np.full(len(kept), np.inf)
    np.minimum.at(least, groups, own)
    weights = np.divide(least[groups], own, out=np.ones(len(own)), where=own > 0)
    totals, means = np.bincount(groups, weights), np.zeros((len(kept), data.values.shape[1]))
    np.add.at(means, groups, (weights / totals[groups])[:, None] * data.values[repeats.rows])
    values, shift = data.values.copy(), data.shift.copy()
    values[kept], shift[kept] = means, least / totals
    rows = np.delete(np.arange(len(shift)), repeats.rows[repeats.rows != repeats.firsts])
    return Observations(data.points, values, shift).take(rows)
