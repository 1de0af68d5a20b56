"""The neighbours of new samples, among known ones and among each other.

The new samples come after the known ones, beginning with the farthest from them. Each has up to
three sets of neighbours: its nearest known samples, known ones around the gap that it may lie in,
and the earlier new samples that are nearer than the last of the first set.
"""

from dataclasses import dataclass

import numpy as np

from .._input.samples import concatenate
from .._runtime.limits import require_memory
from .._runtime.native import core
from .._runtime.types import FLOAT64, Array, Samples
from ..kernels._geometry import Geometry
from ..kernels._points import as_points
from ._neighbours import NO_ROW, ROW, NeighbourIndex, Pattern, nearest, new_table, side_by_side

# A sample lies in a gap if its nearest known one is this many times their typical spacing away, and
# at least this share of the way to its last neighbour. Amid sparse samples it is less.
_GAP_IN_SPACINGS, _GAP_IN_REACHES = 3, 1 / 3
# Neighbours around a gap are this many times closer together than it is deep.
_THINNING = 3
_BYTES_OF_NEIGHBOUR = 80  # In all three sets, with their coefficients and their copies.


@dataclass(frozen=True)
class Joint:
    index: NeighbourIndex  # Of the new samples in their order, and then of some known ones.
    ranks: Array  # The place of each new sample in that order.
    known: Array  # Which of the known samples follow.
    alone: Pattern  # They depend on known samples alone.
    in_gaps: Pattern | None  # Only samples in gaps depend on new ones, which lie in gaps too.
    everywhere: Pattern | None  # All do.


def _around_gaps(known: NeighbourIndex, points: Array, depths: Array, count: int) -> Array:
    """For points at these squared distances from all before them, neighbours spread as widely.

    The nearest samples to the middle of a gap all lie at one spot of its rim. Those that come early
    in the maximin order are evenly thinned, and the nearest of them lie all around it.
    """
    priorities, spacing = known.priorities()
    least = depths / _THINNING**2
    deep = np.flatnonzero(least > spacing)
    table = np.full((len(points), min(count, known.size) if deep.size else 0), NO_ROW, ROW)
    if deep.size:
        limits = {"priorities": least[deep], "tree_priorities": priorities}
        table[deep] = nearest(known.trees()[0], points[deep], table.shape[1], **limits)[0]
    return table


def _distinct(table: Array) -> Array:
    """With each neighbour once in its row. It overwrites the table."""
    table.sort(axis=1)
    table[:, 1:][table[:, 1:] == table[:, :-1]] = NO_ROW
    return table


def join(known: NeighbourIndex, samples: Samples, count: int, everywhere: bool) -> Joint:
    """Each set has at most `count` neighbours. The last pattern is made only on request."""
    if not (size := samples.shape[0]):
        nothing = Pattern(np.empty(0, ROW), new_table(0, 1))
        return Joint(known, nothing.rows, np.arange(known.size), nothing, None, nothing)
    needed = _BYTES_OF_NEIGHBOUR * size * min(count, known.size + size)
    require_memory(needed, f"Predicting {size:,} rows", "Predict fewer rows at once.")
    points, width = as_points(samples, FLOAT64), known.candidates(count)
    spaces = Geometry.of(known.formula, points, known.points).spaces
    trees = [core.Tree(space) for space in spaces]
    rows = trees[0].rows()  # All tables follow these, so that near samples come together.
    spaces = [space[rows] for space in spaces]

    # A table that is wider than the known samples are many ends at an infinite distance.
    searches = [
        nearest(tree, space, min(width, known.size + 1))
        for tree, space in zip(known.trees(), spaces, strict=True)
    ]
    among_known, reaches = side_by_side([s[0] for s in searches]), [s[1] for s in searches]
    clearances, (first, last) = np.empty(size), reaches[0].T
    clearances[rows] = first
    priorities = trees[0].maximin(clearances)
    in_gap = first > np.maximum(
        _GAP_IN_SPACINGS**2 * known.priorities()[1], _GAP_IN_REACHES**2 * last
    )
    around = _around_gaps(known, spaces[0], priorities[rows] * in_gap, count)
    limits = {"priorities": priorities[rows], "tree_priorities": priorities}
    sought = in_gap | everywhere
    among_new = side_by_side(
        [
            nearest(
                tree, space, min(width, size), radii=np.where(sought, reach[:, 1], 0), **limits
            )[0]
            for tree, space, reach in zip(trees, spaces, reaches, strict=True)
        ]
    )

    # These map to the joint numbers. NO_ROW reads their last entries.
    order = np.argsort(-priorities)
    ranks, numbers = np.full(size + 1, NO_ROW, ROW), np.full(known.size + 1, NO_ROW, ROW)
    ranks[order], numbers[among_known], numbers[around] = np.arange(size), 0, 0
    used = np.flatnonzero(numbers[:-1] == 0)
    numbers[used], numbers[-1] = size + np.arange(len(used)), NO_ROW
    rows, among_known, among_new = ranks[rows], numbers[among_known], ranks[among_new]

    stacked = concatenate([points.samples[order], known.points.samples[used]])
    index = NeighbourIndex(known.formula, as_points(stacked, FLOAT64))
    if not known.geometry().is_exact:
        among_known = index.most_correlated(rows, among_known, count)
        among_new = index.most_correlated(rows, among_new, count)
    among_known = _distinct(np.hstack([among_known, numbers[around]]))
    # The others would bring no link to the rest of the gap, and its variances would come out low.
    is_linked = np.zeros(size + 1, bool)
    is_linked[rows] = in_gap
    links = np.where(in_gap[:, None] & is_linked[among_new], among_new, NO_ROW)
    of_gaps = Pattern(rows, np.hstack([among_known, links])) if in_gap.any() else None
    of_all = Pattern(rows, np.hstack([among_known, among_new])) if everywhere else None
    return Joint(index, ranks[:-1], used, Pattern(rows, among_known), of_gaps, of_all)
