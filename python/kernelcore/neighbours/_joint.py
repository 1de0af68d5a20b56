"""The neighbours of new samples, among known ones and among each other.

The new samples come after the known ones, beginning with the farthest from them. Each has up to
three sets of neighbours: its nearest known samples, known ones around the gap that it may lie in,
and the earlier new samples that are nearer than the last of the first set.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .._input.samples import concatenate
from .._runtime.limits import require_memory
from .._runtime.native import core
from .._runtime.types import FLOAT64, Array, Samples
from ..engines.cpu._points import Points, as_points
from ..engines.cpu._vecchia import NO_ROW, ROW, Pattern, new_table
from ._index import NeighbourIndex, distinct, nearest, side_by_side
from ._spaces import Geometry

# A new sample lies in a gap if the distance to its nearest known sample exceeds both of these. The
# second keeps a region where the known samples are merely sparse from counting as a gap.
_GAP_IN_SPACINGS = 3  # As a multiple of the typical spacing of the known samples.
_GAP_IN_REACHES = 1 / 3  # As a share of the distance to the farthest of its neighbours.
# Neighbours around a gap are this many times closer together than it is deep.
_THINNING = 3
_BYTES_OF_NEIGHBOUR = 80  # In all three sets, with their coefficients and their copies.

# From the coordinates of new samples and their squared depths, to tables of further neighbours.
FurtherOff: TypeAlias = Callable[[Array, Array], Iterable[Array]]


@dataclass(frozen=True)
class Joint:
    index: NeighbourIndex  # Of the new samples in their order, and then of some known ones.
    ranks: Array  # The place of each new sample in that order.
    known: Array  # Which of the known samples follow.
    alone: Pattern  # New samples depend only on known ones.
    in_gaps: Pattern | None  # Only samples in gaps depend on new ones, which lie in gaps too.
    everywhere: Pattern | None  # Every new sample may depend on earlier new ones.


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


@dataclass(frozen=True)
class _Found:
    """Its tables have a row for each of `rows`, in which near samples come together."""

    rows: Array
    order: Array  # The new samples, as they depend on each other.
    in_gap: Array
    among_known: Array
    around_gap: Array
    among_new: Array

    def widened(self, is_wide: Array, tables: Iterable[Array]) -> "_Found":
        """Some rows get these further neighbours. They then come last, since blocks go in lanes."""
        further = np.hstack([self.around_gap[is_wide, :0], *tables])
        added = np.full((len(self.rows), further.shape[1]), NO_ROW, ROW)
        added[is_wide] = further
        places, around = np.argsort(is_wide, kind="stable"), np.hstack([self.around_gap, added])
        others = self.in_gap, self.among_known, around, self.among_new
        return _Found(self.rows[places], self.order, *(own[places] for own in others))


def _search(
    known: NeighbourIndex,
    points: Points,
    count: int,
    everywhere: bool,
    further_off: FurtherOff | None,
) -> _Found:
    geometry, width = Geometry.of(known.formula, points, known.points), known.candidates(count)
    spaces = geometry.spaces
    trees = [core.Tree(space) for space in spaces]
    rows = trees[0].rows()
    spaces = [space[rows] for space in spaces]

    among_known, reaches = [], []
    for tree, space in zip(known.trees(), spaces, strict=True):
        # A table that is wider than the known samples are many ends at an infinite distance.
        table, reach = nearest(tree, space, min(width, known.size + 1))
        among_known.append(table)
        reaches.append(reach)
    (first, last), spacing = reaches[0].T, known.priorities()[1]
    in_gap = first > np.maximum(_GAP_IN_SPACINGS**2 * spacing, _GAP_IN_REACHES**2 * last)
    clearances = np.empty(len(rows))
    clearances[rows] = first
    priorities = trees[0].maximin(clearances)
    around = _around_gaps(known, spaces[0], priorities[rows] * in_gap, count)
    if (kinds := known.kinds()) and geometry.labels is not None:
        near = among_known[0][:, :count]
        around = np.hstack([around, kinds.added(spaces[0], geometry.labels[rows], near, count)])

    among_new, limits = [], {"priorities": priorities[rows], "tree_priorities": priorities}
    is_sparse = np.zeros(len(rows), bool)  # Whether the new neighbours reach beyond the known.
    for tree, space, reach in zip(trees, spaces, reaches, strict=True):
        radii = None if further_off else np.where(in_gap | everywhere, reach[:, 1], 0)
        table, new_reach = nearest(tree, space, min(width, len(rows)), radii=radii, **limits)
        among_new.append(table)
        is_sparse |= new_reach[:, 1] > reach[:, 1]
    tables = side_by_side(among_known), around, side_by_side(among_new)
    found = _Found(rows, np.argsort(-priorities), in_gap, *tables)
    if further_off and is_sparse.any():
        return found.widened(is_sparse, further_off(spaces[0][is_sparse], first[is_sparse]))
    return found


def join(
    known: NeighbourIndex,
    samples: Samples,
    count: int,
    everywhere: bool,
    further_off: FurtherOff | None = None,
) -> Joint:
    """Each set has at most `count` neighbours. The last pattern is made only on request.

    Given known neighbours `further_off`, a new sample with few earlier ones nearby gets those too.
    Earlier new samples then count however far off they are.
    """
    if not (size := samples.shape[0]):
        nothing = Pattern(np.empty(0, ROW), new_table(0, 1))
        return Joint(known, nothing.rows, np.arange(known.size), nothing, None, nothing)
    needed = _BYTES_OF_NEIGHBOUR * (2 if further_off else 1) * size * min(count, known.size + size)
    require_memory(needed, f"Predicting {size:,} rows", "Predict fewer rows at once.")
    points = as_points(samples, FLOAT64)
    found = _search(known, points, count, everywhere, further_off)

    # These map to the joint numbers. NO_ROW reads their last entries.
    ranks, numbers = np.full(size + 1, NO_ROW, ROW), np.full(known.size + 1, NO_ROW, ROW)
    ranks[found.order] = np.arange(size)
    numbers[found.among_known] = numbers[found.around_gap] = 0
    used = np.flatnonzero(numbers[:-1] == 0)
    numbers[used], numbers[-1] = size + np.arange(len(used)), NO_ROW
    stacked = concatenate([points.samples[found.order], known.points.samples[used]])
    index = known.on(as_points(stacked, FLOAT64))

    rows, among_known, among_new = (
        ranks[found.rows],
        numbers[found.among_known],
        ranks[found.among_new],
    )
    if not known.geometry().is_exact:
        among_known = index.most_correlated(rows, among_known, count)
        among_new = index.most_correlated(rows, among_new, count)
    among_known = distinct(np.hstack([among_known, numbers[found.around_gap]]))

    in_gaps = None
    if found.in_gap.any():
        # Samples outside a gap have no link to the rest of it, and would make its variances low.
        is_linked = np.zeros(size + 1, bool)
        is_linked[rows] = found.in_gap
        links = np.where(found.in_gap[:, None] & is_linked[among_new], among_new, NO_ROW)
        in_gaps = Pattern(rows, np.hstack([among_known, links]))
    of_all = Pattern(rows, np.hstack([among_known, among_new])) if everywhere else None
    return Joint(index, ranks[:-1], used, Pattern(rows, among_known), in_gaps, of_all)
