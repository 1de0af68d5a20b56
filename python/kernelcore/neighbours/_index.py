"""Each point's most correlated predecessors, in an order that ``cpp/neighbours`` defines.

The trees are built on coordinates that the length scales have divided. So they belong to a formula
and its points, and not to the points alone.
"""

import math
from typing import Any

import numpy as np

from .._runtime.native import core
from .._runtime.types import Array
from ..engines.cpu._points import Points
from ..engines.cpu._vecchia import NO_ROW, Inducing, Pattern, SmallBlocks, new_table
from ..formula._tree import Formula
from ._spaces import Geometry

_PROBED_PAIRS = 256


def nearest(tree: "core.Tree", points: Array, width: int, **limits: Any) -> tuple[Array, Array]:
    """The neighbours, and the squared distances of the first and the last."""
    found = new_table(len(points), width)
    return found, tree.nearest(points, found, **limits)


def side_by_side(tables: list[Array]) -> Array:
    return tables[0] if len(tables) == 1 else np.hstack(tables)


def distinct(table: Array) -> Array:
    """With each neighbour once in its row. It overwrites the table."""
    table.sort(axis=1)
    table[:, 1:][table[:, 1:] == table[:, :-1]] = NO_ROW
    return table


class NeighbourIndex(SmallBlocks):
    """Finds neighbours among float64 points under a native formula. It builds trees on demand."""

    def __init__(self, formula: Formula, points: Points, inducing: Inducing | None = None) -> None:
        super().__init__(formula, points, inducing)
        self._geometry: Geometry | None = None
        self._trees: list[core.Tree] | None = None
        self._ordering: tuple[Array, float] | None = None

    def on(self, points: Points) -> "NeighbourIndex":
        """The same kernel on other points."""
        return NeighbourIndex(self.formula, points, self.inducing)

    def less(self, inducing: Inducing) -> "NeighbourIndex":
        """Of what these samples leave of the kernel. It takes over any trees."""
        index = NeighbourIndex(self.formula, self.points, inducing)
        index._geometry, index._trees, index._ordering = self._geometry, self._trees, self._ordering
        return index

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
        rows, rng = self.trees()[0].rows()[::every].copy(), np.random.default_rng(0)
        if among is not None:
            rows = rows[among[rows]]
        priorities = 1.0 + rng.permutation(self.size) if shuffled else self.priorities()[0]
        return self.earlier(rows, count, priorities)

    def earlier(self, rows: Array, count: int, priorities: Array) -> Pattern:
        """The neighbours of these points, among all whose positive priority is higher."""
        trees, width = self.trees(), max(1, min(self.candidates(count), self.size - 1))
        limits = {"priorities": priorities[rows], "tree_priorities": priorities}
        tables = [
            nearest(tree, space.take(rows, axis=0), width, **limits)[0]
            for tree, space in zip(trees, self.geometry().spaces, strict=True)
        ]
        found = side_by_side(tables)
        if not self.geometry().is_exact:
            found = self.most_correlated(rows, found, count)
        return Pattern(rows, found)


def distortion(before: Array, after: Array) -> float:
    """The logarithm of the most that one distance of an outline has grown against another."""
    if before.shape != after.shape:
        return math.inf
    apart = (before > 0) & (after > 0)
    growths = [b[some] / a[some] for a, b, some in zip(before, after, apart, strict=True)]
    return max((math.log(g.max() / g.min()) / 2 for g in growths if g.size), default=0)
