"""Each point's most correlated predecessors, and the small blocks of a matrix that they pick out.

``cpp/neighbours/neighbours.h`` defines the ordering and what is computed from the blocks.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._runtime.errors import NotDefinite
from .._runtime.limits import allocate, require_memory
from .._runtime.native import core
from .._runtime.types import FLOAT64, Array
from ..kernels._formula import Formula
from ..kernels._geometry import Geometry
from ..kernels._lowering import lower, lower_with_slots
from ..kernels._points import Points

NO_ROW = -1
ROW = np.dtype(np.int32)
_ADVICE = "Use fewer neighbors."
_PROBED_PAIRS = 256
# A thread holds about this many triangles of eight blocks each.
_TRIANGLES_OF_THREAD = 6


@dataclass(frozen=True)
class Pattern:
    """Point ``rows[i]`` depends on the points in ``neighbours[i]``, of which any may be NO_ROW."""

    rows: Array
    neighbours: Array


@dataclass(frozen=True)
class Regressions:
    """For each row of the pattern: the coefficients of its neighbours, and the variance left."""

    pattern: Pattern
    coefficients: Array
    variances: Array
    is_definite: bool


@dataclass(frozen=True)
class Whitened:
    errors: Array  # Standardised, with a row for each of the pattern's and a column for each draw.
    log_determinant: float
    # The derivatives of the log likelihood of the draws. Each has a row for each run of consecutive
    # rows of the pattern.
    slopes: dict[str, Array]
    noise_slopes: Array  # In the logarithm of a factor on all the noise.


def new_table(rows: int, width: int) -> Array:
    return allocate(rows, width, ROW, "table of neighbors", _ADVICE)


def nearest(tree: "core.Tree", points: Array, width: int, **limits: Any) -> tuple[Array, Array]:
    """The neighbours, and the squared distances of the first and the last."""
    found = new_table(len(points), width)
    return found, tree.nearest(points, found, **limits)


def side_by_side(tables: list[Array]) -> Array:
    return tables[0] if len(tables) == 1 else np.hstack(tables)


class NeighbourIndex:
    """Finds neighbours among float64 points under a native formula. It builds trees on demand."""

    def __init__(self, formula: Formula, points: Points) -> None:
        self.formula, self.points, self.size = formula, points, points.samples.shape[0]
        self._geometry: Geometry | None = None
        self._trees: list[core.Tree] | None = None
        self._ordering: tuple[Array, float] | None = None

    def geometry(self) -> Geometry:
        if self._geometry is None:
            self._geometry = Geometry.of(self.formula, self.points, self.points)
        return self._geometry

    def trees(self) -> list["core.Tree"]:
        if self._trees is None:
            self._trees = [core.Tree(space) for space in self.geometry().spaces]
        return self._trees

    def priorities(self) -> tuple[Array, float]:
        """Each point's squared distance from its predecessors, and the median of those."""
        if self._ordering is None:
            priorities = self.trees()[0].maximin(None)
            self._ordering = priorities, float(np.median(priorities))
        return self._ordering

    def _matrix(self) -> "core.Matrix":
        return lower(self.formula, self.points, self.points)

    def variances(self) -> Array:
        diagonal = np.empty(self.size)
        self._matrix().store_diagonal(diagonal)
        return diagonal

    def outline(self) -> Array:
        """The squared distances of some fixed pairs in each space, for `distortion`."""
        a, b = np.random.default_rng(0).integers(self.size, size=(2, _PROBED_PAIRS))
        return np.array([((x[a] - x[b]) ** 2).sum(axis=1) for x in self.geometry().spaces])

    def candidates(self, count: int) -> int:
        """How many candidates to take from each space, in order to choose `count` neighbours."""
        geometry = self.geometry()
        return count if geometry.is_exact or len(geometry.spaces) > 1 else 2 * count

    def predecessors(
        self, count: int, every: int = 1, shuffled: bool = False, among: Array | None = None
    ) -> Pattern:
        """Each point's neighbours among those before it, in the maximin order or a random one.

        With `every`, only one point in so many gets any. With the mask `among`, only those do.
        """
        trees, width = self.trees(), max(1, min(self.candidates(count), self.size - 1))
        rows, rng = trees[0].rows()[::every].copy(), np.random.default_rng(0)
        if among is not None:
            rows = rows[among[rows]]
        priorities = 1.0 + rng.permutation(self.size) if shuffled else self.priorities()[0]
        limits = {"priorities": priorities[rows], "tree_priorities": priorities}
        tables = [
            nearest(tree, space[rows], width, **limits)[0]
            for tree, space in zip(trees, self.geometry().spaces, strict=True)
        ]
        found = side_by_side(tables)
        if not self.geometry().is_exact:
            found = self.most_correlated(rows, found, count)
        return Pattern(rows, found)

    def most_correlated(self, rows: Array, candidates: Array, count: int) -> Array:
        """For each of these points, the best among its row of candidates."""
        chosen = new_table(len(rows), min(count, candidates.shape[1]))
        core.most_correlated(self._matrix(), self.variances(), rows, candidates, chosen)
        return chosen

    def regress(self, noise: Array, pattern: Pattern) -> Regressions:
        """Under the covariance ``K + diag(noise)``."""
        _require_blocks(pattern)
        rows, table = pattern.rows, pattern.neighbours
        coefficients = allocate(
            len(rows), table.shape[1], FLOAT64, "table of coefficients", _ADVICE
        )
        variances = np.empty(len(rows))
        is_definite = core.regress(self._matrix(), noise, rows, table, coefficients, variances)
        return Regressions(pattern, coefficients, variances, is_definite)

    def whiten(
        self,
        noise: Array,
        pattern: Pattern,
        values: Array,
        names: Collection[str] = (),
        columns: int = 0,
    ) -> Whitened:
        """The columns of `values`, as draws with that covariance.

        The derivatives are in the named parameters, and for so many of the first columns.
        """
        _require_blocks(pattern)
        slotted = lower_with_slots(self.formula, self.points, names)
        errors = np.empty((len(pattern.rows), values.shape[1]))
        is_definite, log_determinant, sums = core.likelihood(
            slotted.matrix,
            noise,
            pattern.rows,
            pattern.neighbours,
            values,
            errors,
            slotted.slots,
            columns,
        )
        if not is_definite:
            raise NotDefinite("A block of the covariance matrix is not positive definite.")
        sums = sums.reshape(-1, slotted.slots + 1)
        return Whitened(errors, log_determinant, slotted.read(sums), sums[:, -1:])


def _require_blocks(pattern: Pattern) -> None:
    size = pattern.neighbours.shape[1] + 1
    count = core.max_threads() * _TRIANGLES_OF_THREAD * 8 * 8 * size**2 / 2
    require_memory(count, f"Working on blocks of {size:,} rows", _ADVICE)


def distortion(before: Array, after: Array) -> float:
    """The logarithm of the most that one distance of an outline has grown against another."""
    if before.shape != after.shape:
        return math.inf
    apart = (before > 0) & (after > 0)
    growths = [b[some] / a[some] for a, b, some in zip(before, after, apart, strict=True)]
    return max((math.log(g.max() / g.min()) / 2 for g in growths if g.size), default=0)
