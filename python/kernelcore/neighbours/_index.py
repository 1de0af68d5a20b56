"""Each point's most correlated predecessors, in an order that ``cpp/neighbours`` defines.

The trees are built on coordinates that the length scales have divided. So they belong to a formula
and its points, and not to the points alone.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._runtime.native import core
from .._runtime.types import Array
from ..engines.cpu._points import Points
from ..engines.cpu._vecchia import NO_ROW, Inducing, Pattern, SmallBlocks, new_table
from ..formula._tree import Formula
from ._kinds import Kinds
from ._spaces import Geometry

_PROBED_PAIRS = 256
_LINKS_AT_ONCE = 1 << 20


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
        self._kinds: Kinds | None = None

    def on(self, points: Points) -> "NeighbourIndex":
        """The same kernel on other points."""
        return NeighbourIndex(self.formula, points, self.inducing)

    def less(self, inducing: Inducing) -> "NeighbourIndex":
        """Of what these samples leave of the kernel. It takes over any trees."""
        index = NeighbourIndex(self.formula, self.points, inducing)
        index._geometry, index._trees, index._ordering = self._geometry, self._trees, self._ordering
        index._kinds = self._kinds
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

    def kinds(self) -> Kinds | None:
        """None unless the formula has a covariance between labels."""
        geometry = self.geometry()
        if self._kinds is None and geometry.labels is not None:
            self._kinds = Kinds(geometry.spaces[0], geometry.labels, self.trees()[0])
        return self._kinds

    def precedence(self) -> Array:
        """Positive numbers that fall along the maximin order, in which any kinds come in turn."""
        if not (kinds := self.kinds()):
            return self.priorities()[0]
        parts = zip(kinds.members, kinds.orders(), strict=True)
        precedence = np.empty(self.size)
        precedence[np.concatenate([own[order] for own, order in parts])] = np.arange(
            self.size, 0, -1
        )
        return precedence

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
        priorities = 1.0 + rng.permutation(self.size) if shuffled else self.precedence()
        return self.earlier(rows, count, priorities)

    def earlier(self, rows: Array, count: int, priorities: Array) -> Pattern:
        """The neighbours of these points, among all whose positive priority is higher."""
        return self._around(rows, count, self.size - 1, (priorities[rows], priorities))

    def all_around(self, count: int, among: Array | None = None) -> Iterator[Pattern]:
        """The neighbours of each point, or of those in a mask, among all the others. In parts."""
        rows, step = self.trees()[0].rows(), max(1, _LINKS_AT_ONCE // count)
        rows = rows if among is None else rows[among[rows]]
        for start in range(0, len(rows), step):
            pattern = self._around(rows[start : start + step].copy(), count + 1, self.size, None)
            pattern.neighbours[pattern.neighbours == pattern.rows[:, None]] = NO_ROW
            yield pattern

    def _around(
        self, rows: Array, count: int, most: int, priorities: tuple[Array, Array] | None
    ) -> Pattern:
        """There are at `most` so many. Any priorities are those of the rows, and of all points."""
        trees, width = self.trees(), max(1, min(self.candidates(count), most))
        limits = (
            {"priorities": priorities[0], "tree_priorities": priorities[1]} if priorities else {}
        )
        tables = [
            nearest(tree, space.take(rows, axis=0), width, **limits)[0]
            for tree, space in zip(trees, self.geometry().spaces, strict=True)
        ]
        found = side_by_side(tables)
        if not self.geometry().is_exact:
            found = self.most_correlated(rows, found, count)
        if (kinds := self.kinds()) and (labels := self.geometry().labels) is not None:
            found = kinds.mixed(self.geometry().spaces[0][rows], labels[rows], found, priorities)
        return Pattern(rows, found)


def distortion(before: Array, after: Array) -> float:
    """The logarithm of the most that one distance of an outline has grown against another."""
    if before.shape != after.shape:
        return math.inf
    apart = (before > 0) & (after > 0)
    growths = [b[some] / a[some] for a, b, some in zip(before, after, apart, strict=True)]
    return max((math.log(g.max() / g.min()) / 2 for g in growths if g.size), default=0)
