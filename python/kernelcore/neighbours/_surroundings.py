"""The known samples from which a new one is predicted. No other new sample has a say in them.

The nearest samples alone miss what lies on the far side of a gap, and under a smooth kernel what
lies a little further off. So where the known samples are in an order from coarse to fine, a new one
also gets its nearest among the first quarter of them, the first sixteenth, and so on.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._input.samples import concatenate
from .._runtime.native import core
from .._runtime.types import FLOAT64, Array, Samples
from ..engines.cpu._points import as_points
from ..engines.cpu._vecchia import NO_ROW, ROW, Pattern
from ._index import NeighbourIndex, distinct, nearest, side_by_side
from ._joint import Joint, join
from ._latent import Sums
from ._spaces import Geometry

_THINNING = 4
_USUAL_THINNINGS = 3  # Every new sample has neighbours in so many, and one in a gap in more.
_MOST_THINNED = 30  # Neighbours in each.
# The distance of the farthest neighbour in a thinning is its reach, and that of the nearest known
# sample is the depth. Thinning goes on until the reach is this many depths.
_REACH_AROUND_GAP = 2.5
# Within this many depths, neighbours all lie at one spot of a gap's rim, and a few of them will do.
_REACH_OF_SPOT, _NEIGHBOURS_AT_SPOT = 1.15, 8
# A new sample lies in a gap if its nearest neighbours end within this many depths. Its depth also
# has to exceed 1.5 times the usual distance from a known sample to its eighth neighbour, which
# chance alone all but never brings about.
_REACH_IN_GAP, _LEAST_DEPTH, _NEIGHBOUR_OF_SPACING = 3, 1.5, 8
_PROBED_SAMPLES = 256


@dataclass(frozen=True)
class Reliance:
    """What some new samples take from the known ones, and from the basis of any inducing ones."""

    sums: Sums
    basis: Array | None  # What their regressions leave of their own rows of it.

    def summed(self, weights: Array) -> "Reliance":
        """That of some sums of the new samples, with a row of weights for each."""
        table = self.sums.points
        points, places = np.unique(table, return_inverse=True)
        places = np.where(table == NO_ROW, NO_ROW, places.reshape(table.shape)).astype(ROW)
        of_points = np.zeros((len(points), len(weights)))
        core.scatter_links(1, places, self.sums.weights, np.ascontiguousarray(weights.T), of_points)
        sums = Sums(np.tile(points, (len(weights), 1)), np.ascontiguousarray(of_points.T))
        return Reliance(
            sums, None if self.basis is None else np.einsum("gi,ik->gk", weights, self.basis)
        )


@dataclass(frozen=True)
class Regressed(Reliance):
    """Some new samples, as regressions on known ones."""

    rows: Array  # Which of the new samples they are.
    variances: Array  # Those that are left.
    in_gap: Array  # Whether each lies in a gap among the known samples.


class Surroundings:
    def __init__(self, known: NeighbourIndex, count: int, *, thins: bool) -> None:
        """A new sample gets `count` of its nearest, and others further off if it `thins`."""
        self.known, self._count, self._thinned = known, count, list["core.Tree"]()
        self._width = min(count, _MOST_THINNED)
        size = known.size
        some = known.geometry().spaces[0][:: max(1, size // _PROBED_SAMPLES)].copy()
        spacings = nearest(known.trees()[0], some, 1 + _NEIGHBOUR_OF_SPACING)[1][:, 1]
        self._least_depth = _LEAST_DEPTH**2 * float(np.median(spacings))  # Squared.
        while thins and size > self._width * 2:
            size //= _THINNING
            self._thinned.append(core.Tree(known.geometry().spaces[0][: max(size, 1)]))

    def _further_off(self, points: Array, squared_depths: Array) -> Iterator[Array]:
        rows = np.arange(len(points))
        for thinnings, tree in enumerate(self._thinned, 1):
            found, distances = nearest(tree, points[rows], self._width)
            reaches, depths = distances[:, 1], squared_depths[rows]
            found[reaches < _REACH_OF_SPOT**2 * depths, _NEIGHBOURS_AT_SPOT:] = NO_ROW
            table = np.full((len(points), self._width), NO_ROW, ROW)
            table[rows] = found
            yield table
            if thinnings >= _USUAL_THINNINGS:
                rows = rows[reaches < _REACH_AROUND_GAP**2 * depths]
                if not rows.size:
                    return

    def joined(self, samples: Samples, count: int) -> Joint:
        """With about these neighbours, and so many among the earlier new samples too."""
        return join(self.known, samples, count, True, self._further_off)

    def _regressed(
        self, samples: Samples, rows: Array, geometry: Geometry, noise: Array
    ) -> Regressed:
        known, size, spaces = self.known, len(rows), [space[rows] for space in geometry.spaces]
        width = min(known.candidates(self._count), known.size)
        searches = [nearest(*pair, width) for pair in zip(known.trees(), spaces, strict=True)]
        near = side_by_side([table for table, _ in searches])
        depths, reaches = searches[0][1].T
        further = [*self._further_off(spaces[0], depths)]
        if (kinds := known.kinds()) and geometry.labels is not None:
            further.append(
                kinds.added(spaces[0], geometry.labels[rows], near[:, : self._count], self._count)
            )

        # The new samples and the known ones in use are numbered as one. NO_ROW reads last entries.
        is_used = np.zeros(known.size + 1, bool)
        for table in (near, *further):
            is_used[table] = True
        used = np.flatnonzero(is_used[:-1])
        numbers = np.empty(known.size + 1, ROW)
        numbers[used], numbers[-1] = size + np.arange(len(used)), NO_ROW
        stacked = concatenate([samples[rows], known.points.samples[used]])
        index, own = known.on(as_points(stacked, FLOAT64)), np.arange(size, dtype=ROW)

        near = numbers[near]
        if not known.geometry().is_exact:
            near = index.most_correlated(own, near, self._count)
        table = distinct(np.hstack([near, *(numbers[table] for table in further)]))
        fit = index.regress(np.r_[np.zeros(size), noise[used]], Pattern(own, table))
        basis = index.basis
        if basis is not None:
            basis = basis[:size] - Sums(table, fit.coefficients).of(basis)
        points = np.r_[np.full(size, NO_ROW), used, NO_ROW].astype(ROW)[table]
        in_gap = depths > np.maximum(reaches / _REACH_IN_GAP**2, self._least_depth)
        return Regressed(Sums(points, fit.coefficients), basis, rows, fit.variances, in_gap)

    def regressions(self, samples: Samples, noise: Array, step: int) -> Iterator[Regressed]:
        """Of so many new samples at a time, which lie together. The known ones have this noise."""
        if not samples.shape[0]:
            return
        points = as_points(samples, FLOAT64)
        geometry = Geometry.of(self.known.formula, points, self.known.points)
        order = core.Tree(geometry.spaces[0]).rows()
        for start in range(0, len(order), step):
            rows = order[start : start + step]
            yield self._regressed(points.samples, rows, geometry, noise)
